"""The text of a request, from template files that users can replace."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.observation import Known, KnownObject
from sgr3_ros.perception.vlm.reply import bounded
from sgr3_ros.perception.vlm.schema import ReplyForm

BUILT_IN = Path(__file__).with_name("prompts")

_NO_TAGS = str.maketrans("<>", "‹›")
_SAMPLE = Known(objects=(KnownObject(id=1, label="cup"),), relations=((1, "close by", 1),))


class Prompts:
    def __init__(self, form: ReplyForm) -> None:
        self._files = {file.stem: file for file in BUILT_IN.glob("*.txt")}
        if form.settings.prompts:
            self._files |= _replacements(Path(form.settings.prompts).expanduser(), self._files)
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
        environment.globals.update(
            form.settings.model_dump(),
            labels=[plain(label) for label in form.labels],
            predicates=[plain(predicate) for predicate in form.predicates],
        )
        self._templates = {}
        for name, file in self._files.items():
            try:
                self._templates[name] = environment.from_string(read_text(file))
            except jinja2.TemplateSyntaxError as error:
                raise InputError(f"{file}, line {error.lineno}: {error.message}") from error
        self._instructions = self._render("instructions")
        # A mistake in a template shows now, and not at the first window that reaches it.
        self.around_images(["cup close by cup"], _SAMPLE, 1)
        self.abstraction(["cup close by cup"])

    def around_images(
        self, references: Iterable[str], known: Known, images: int
    ) -> tuple[str, str]:
        """The text before the images and the text after them."""
        values = {
            "references": "\n".join(references),
            "known_objects": "\n".join(map(_object_line, known.objects)),
            "known_relations": "\n".join(f"#{s} {plain(p)} #{o}" for s, p, o in known.relations),
            "images": images,
        }
        window, question = self._render("window", **values), self._render("question", **values)
        return f"{self._instructions}\n\n{window}\n", f"\n{question}"

    def abstraction(self, references: Iterable[str]) -> str:
        return self._render("abstraction", references="\n".join(references))

    def _render(self, name: str, **values: Any) -> str:
        try:
            return self._templates[name].render(values).strip()
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{self._files[name]}: {error}.") from error


def edge_line(edge: ReferenceEdge) -> str:
    return " ".join(map(plain, edge))


def plain(text: str, most: int = 120) -> str:
    """Words from a user or a model, unable to start a line or to spell a control token."""
    return bounded(text, most).translate(_NO_TAGS)


def _object_line(thing: KnownObject) -> str:
    return f"#{thing.id} {plain(thing.label)}: {plain(thing.description)}".rstrip()


def _replacements(folder: Path, built_in: dict[str, Path]) -> dict[str, Path]:
    names = ", ".join(sorted(file.name for file in built_in.values()))
    files = [f for f in folder.glob("[!.]*") if f.suffix.lower() == ".txt"]
    if not files:
        raise InputError(f"vlm.prompts: {folder} is not a folder with any of {names}.")
    for file in files:
        if file.stem.lower() not in built_in:
            raise InputError(f"{file} replaces no template. Their names are {names}.")
    return {file.stem.lower(): file for file in files}
