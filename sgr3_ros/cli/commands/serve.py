"""sgr3 serve"""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    extra: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- VLLM FLAGS]", help="Passed on; they override sgr3's."),
    ] = None,
    *,
    model: Annotated[
        str, typer.Option(help="Default: vlm.model, or else the best Qwen3-VL that fits.")
    ] = "",
    host: Annotated[str, typer.Option(help="0.0.0.0 opens it to the network.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of vlm.url.")] = 8000,
    gpus: Annotated[int, typer.Option(min=1, help="Cards to spread the model over.")] = 1,
    card_gb: Annotated[
        float | None, typer.Option(min=1, help="One card's memory. Default: ask nvidia-smi.")
    ] = None,
    reserve_gb: Annotated[
        float | None, typer.Option(min=0, help="Memory to leave. Default: the profile's encoders.")
    ] = None,
    vllm: Annotated[
        Path | None, typer.Option(help="A vllm program to use, instead of installing one.")
    ] = None,
    print_only: Annotated[bool, typer.Option("--print", help="Only show the command.")] = False,
    profile: Profile = "qwen",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Start vLLM with a Qwen3-VL that fits the GPU."""
    from sgr3_ros.perception.vlm import serving

    settings = settings_from(profile, config, assignments)
    chosen = serving.plan(
        model or settings.vlm.model,
        card_gb or min(card.gib for card in serving.cards(gpus)),
        gpus,
        serving.encoders_gib(settings) if reserve_gb is None else reserve_gb,
    )
    program = Path(shutil.which(vllm) or vllm).absolute() if vllm else serving.own_vllm()
    command = [str(program), *serving.arguments(chosen, settings, host, port), *(extra or [])]
    variables = {name: os.getenv(name, value) for name, value in serving.VARIABLES.items()}
    if host not in ("127.0.0.1", "localhost", "::1") and not os.getenv("VLLM_API_KEY"):
        err.print("Anyone on the network can use this server. Set VLLM_API_KEY.", style="yellow")
    if print_only:
        out.print(shlex.join([*map("=".join, variables.items()), *command]))
        return
    if not vllm:
        serving.check_cards(serving.cards(gpus))
        serving.install(program.parents[1], [f"vllm=={serving.VLLM_VERSION}"])
    if not shutil.which(program):
        raise InputError(f"{program} is not a program. Give the path of `vllm` with --vllm.")
    err.print(f"Starting {chosen.model}. Its address will be http://{host}:{port}/v1.")
    # vLLM compiles with tools from its own environment, and must not import a sourced ROS.
    variables |= {"PATH": f"{program.parent}{os.pathsep}{os.getenv('PATH', '')}", "PYTHONPATH": ""}
    os.execve(program, command, os.environ | variables)
