"""A folder or a zip archive, searched by patterns. It remembers which of its files were taken."""

from __future__ import annotations

import io
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.map_files import files_of_a_map
from sgr3_ros.sources.datasets.stored_files import File, natural_order, parent_of
from sgr3_ros.sources.pictures import SUFFIXES

T = TypeVar("T")

MAX_ARCHIVE_LIST_BYTES = 24 << 20
"""About 300,000 entries."""
MAX_ARCHIVE_BYTES = 256 << 30
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")


class Listing(NamedTuple):
    """Real names by lower-case ones."""

    files: dict[str, str]
    folders: dict[str, str]


class Match(NamedTuple):
    folder: str
    names: list[str]
    keys: list[str]
    """What the pattern's wildcard stood for in each name."""


class Tree:
    """Patterns ignore case. In a file's name, `*` is any text, `#` a number and `.PIC` any
    picture's suffix. `{a,b}` tries a, and b only if that finds nothing.
    """

    def __init__(self, root: File, name: str, zipped: dict[str, Listing] | None = None) -> None:
        self.root, self.name = root, name
        self._zipped = zipped
        self._listings: dict[str, Listing] = {}
        self._taken: defaultdict[str, set[str]] = defaultdict(set)
        self._parsed: dict[Any, Any] = {}

    def __str__(self) -> str:
        return str(self.root).rstrip("/")

    def inside(self, folder: str) -> Tree:
        return Tree(self.root / folder, folder.rpartition("/")[2], self._zipped)

    def listing(self, folder: str = "") -> Listing:
        if folder not in self._listings:
            self._listings[folder] = self._list(self.file(folder))
        return self._listings[folder]

    def file(self, *parts: str) -> File:
        place = self.root
        for part in "/".join(parts).split("/"):
            place = parent_of(place) if part == ".." else place / part if part else place
        return place

    def has(self, pattern: str) -> bool:
        return any(next(found, None) for _, found in self._search(pattern))

    def take(self, pattern: str) -> Match | None:
        """The files that fit, with 2 before 10."""
        for folder, found in self._search(pattern):
            if matches := sorted(found, key=lambda match: natural_order(match[1])):
                real = self.listing(folder).files
                names = [real[match[0]] for match in matches]
                self.note_taken(folder, names)
                return Match(folder, names, [match[1] for match in matches])
        return None

    def note_taken(self, folder: str, names: list[str]) -> None:
        self._taken[folder].update(names)

    def parsed(self, file: File, parse: Callable[[File], T]) -> T:
        """For a file that gives several parts of a recording."""
        if (key := (str(file), parse)) not in self._parsed:
            self._parsed[key] = parse(file)
        return self._parsed[key]  # type: ignore[no-any-return]

    def left_over(self) -> list[str]:
        """What was not taken, with numbered files in groups."""
        taken = [f.split("/") for f in self._taken if not f.startswith("..")]
        entered = {""} | {"/".join(parts[: n + 1]) for parts in taken for n in range(len(parts))}
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for folder in sorted(entered):
            listing, prefix = self.listing(folder), folder and f"{folder}/"
            names = set(listing.files.values()) - self._taken.get(folder, set())
            names |= {
                f"{name}/" for name in listing.folders.values() if prefix + name not in entered
            }
            for name in sorted(names):
                groups[prefix + shape_of(name)].append(prefix + name)
        return [f"{shape} ({len(g):,})" if g[1:] else g[0] for shape, g in groups.items()]

    def _search(self, pattern: str) -> Iterator[tuple[str, Iterator[re.Match[str]]]]:
        for choice in _choices(pattern):
            *folders, name = choice.split("/")
            folder = ""
            for part in folders:
                real = part if part == ".." else self.listing(folder).folders.get(part)
                if real is None:
                    break
                folder = f"{folder}/{real}".lstrip("/")
            else:
                files = self.listing(folder).files
                names = files if re.search(r"[*#]|PIC", name) else {name} & files.keys()
                yield folder, filter(None, map(_regex(name).fullmatch, names))

    def _list(self, folder: File) -> Listing:
        listing = Listing({}, {})
        if self._zipped is not None:
            at = folder.at.rstrip("/") if isinstance(folder, zipfile.Path) else None
            return listing if at is None else self._zipped.get(at, listing)
        try:
            with os.scandir(str(folder)) as scanned:
                entries = {entry.name: entry.is_dir() for entry in scanned}
            of_a_map = files_of_a_map(entries)
            for name, is_folder in entries.items():
                if name not in of_a_map:
                    _add(listing, name, is_folder=is_folder)
        except (FileNotFoundError, PermissionError):
            if folder == self.root:
                raise
        return listing


def open_zip(path: Path) -> Tree:
    """The archive's root, or the one folder in it."""
    file = _Guarded(path)
    try:
        archive = zipfile.ZipFile(file)
    except InputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise InputError(f"{path} is cut short, or is no zip file. Download it again.") from error
    finally:
        file.close()
    if sum(entry.file_size for entry in archive.infolist()) > MAX_ARCHIVE_BYTES:
        raise InputError(f"{path} unpacks to over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB.")
    zipped: defaultdict[str, Listing] = defaultdict(lambda: Listing({}, {}))
    for entry in archive.namelist():
        folder, _, name = entry.rpartition("/")
        _add(zipped[folder], name, is_folder=False)
        while folder:
            folder, _, name = folder.rpartition("/")
            if name.lower() in zipped[folder].folders:
                break
            _add(zipped[folder], name, is_folder=True)
    tree = Tree(zipfile.Path(path), path.name, dict(zipped))
    files, folders = tree.listing()
    return tree.inside(*folders.values()) if len(folders) == 1 and not files else tree


class _Guarded(io.FileIO):
    """zipfile takes an archive's list of entries in one read, and then spends seconds on it."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > MAX_ARCHIVE_LIST_BYTES:
            raise InputError(
                f"The list of entries in {self.name!s} is over the limit of "
                f"{MAX_ARCHIVE_LIST_BYTES >> 20} MiB. Unpack it, and give the folder."
            )
        return super().read(-1 if size is None else size)


def shape_of(name: str) -> str:
    return re.sub(r"(?<![a-zA-Z]\.[a-zA-Z])\d[\d.]*\d|\d(?=.*\.)", "N", name)


def shapes(folder: str, names: list[str]) -> str:
    """Files in a word, such as `depth/N.png`."""
    if len(names) == 1:
        return f"{folder}/{names[0]}".lstrip("/")
    sample = names[:: len(names) // 50 + 1]
    kinds = {*map(shape_of, sample)}
    kinds = kinds if len(kinds) == 1 else {f"*.{name.rpartition('.')[2]}" for name in sample}
    return ", ".join(f"{folder}/{kind}".lstrip("/") for kind in sorted(kinds))


def _add(listing: Listing, name: str, *, is_folder: bool) -> None:
    if name[:1] not in (".", "") and (lower := name.lower()) not in _LITTER:
        (listing.folders if is_folder else listing.files)[lower] = name


@cache
def _choices(pattern: str) -> tuple[str, ...]:
    if not (group := re.search(r"\{(.*?)\}", pattern)):
        return (pattern,)
    before, after = pattern[: group.start()], pattern[group.end() :]
    return tuple(c for word in group[1].split(",") for c in _choices(before + word + after))


@cache
def _regex(name: str) -> re.Pattern[str]:
    pictures = "|".join(map(re.escape, SUFFIXES))
    text = re.escape(name).replace(r"\.PIC", f"(?:{pictures})")
    return re.compile(text.replace(r"\*", "(.+)").replace(r"\#", "([0-9]+)") + "()", re.DOTALL)
