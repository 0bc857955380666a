"""Holds every import from Typer's private modules. They are why pyproject.toml pins Typer's minor version."""

# Typer exports only the base class of its usage errors.
from typer._click.exceptions import MissingParameter, NoArgsIsHelpError, NoSuchOption

__all__ = ["MissingParameter", "NoArgsIsHelpError", "NoSuchOption", "fix_zsh_script"]


def fix_zsh_script() -> None:
    """Patch Typer's zsh completion script to call the function that it defines, so that the first Tab works."""
    from typer import _completion_shared as scripts

    call = "[[ $funcstack[1] != _%(prog_name)s ]] || %(complete_func)s"
    scripts._completion_scripts["zsh"] = scripts.COMPLETION_SCRIPT_ZSH + call
