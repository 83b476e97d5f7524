"""The `edgeelm` command: gathers the subcommands, and turns errors into one message and an exit status."""

import os
import sys
from typing import Any

import click

from edgeelm import __version__
from edgeelm.cli.commands import deploy, examples, learn, live, train, tune, use
from edgeelm.cli.terminal import reporting
from edgeelm.errors import EdgeElmError, UsageError

PIP_NAMES = {"serial": "pyserial", "sklearn": "scikit-learn", "elftools": "pyelftools"}  # where the module's differs
COMMANDS = [
    *(train.train, tune.tune),
    *(use.info, use.predict, use.evaluate, use.report),
    *(learn.blank, learn.update, learn.merge),
    *(deploy.export, deploy.check, deploy.bench, deploy.firmware, deploy.verify),
    *(live.capture, live.run),
    *(examples.demo, examples.simulate),
]


class ReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting():
                return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except EdgeElmError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of stdout has gone
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}.") from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try a smaller --hidden, or fewer columns.") from error
        except ModuleNotFoundError as error:
            module = str(error.name).partition(".")[0]
            raise click.ClickException(
                f"This needs the Python package {PIP_NAMES.get(module, module)}, which is not installed. Install it "
                f"with pip. For all that {ctx.invoked_subcommand} needs, install edgeelm again without --no-deps."
            ) from error


@click.group(
    cls=ReportingGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="edgeelm")
def main() -> None:
    """From sensor data to a verified model on a Raspberry Pi or a microcontroller.

    \b
    Example:
      edgeelm train pumps.csv
      edgeelm export --onnx --c-header
      edgeelm check model.onnx
      edgeelm bench model.onnx
    """
    for stream in (sys.stdout, sys.stderr):
        # A label or a σ that the terminal's code page lacks must not end the command.
        if hasattr(stream, "reconfigure"):
            # On Windows a file or a pipe would get such a code page, where the console has UTF-8.
            legacy = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if legacy else None, errors="backslashreplace")
