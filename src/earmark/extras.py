"""Optional parts of the package."""

from importlib.util import find_spec

from earmark.errors import MissingExtraError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(
            f'this needs {missing[0]}; in Earmark\'s source folder, run: pip install ".[{extra}]"'
        )
