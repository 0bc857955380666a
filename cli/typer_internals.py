"""All that evaltrail takes from Typer's private modules. pyproject.toml pins Typer's minor version because of it."""

# Typer exports only the base class of its usage errors.
from typer._click.exceptions import MissingParameter, NoArgsIsHelpError, NoSuchOption

__all__ = ["MissingParameter", "NoArgsIsHelpError", "NoSuchOption", "fix_zsh_script"]


def fix_zsh_script() -> None:
    """Patch Typer's zsh completion script so that the first Tab works: it defines its function but never calls it."""
    from typer import _completion_shared as scripts

    call = "[[ $funcstack[1] != _%(prog_name)s ]] || %(complete_func)s"
    scripts._completion_scripts["zsh"] = scripts.COMPLETION_SCRIPT_ZSH + call
