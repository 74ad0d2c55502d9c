import re
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_dependencies_are_what_the_source_imports():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    extras = config["project"]["optional-dependencies"]
    declared = [*config["project"]["dependencies"], *extras["hardware"], *extras["cluster"]]

    folders = config["tool"]["hatch"]["build"]["only-include"]
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    modules = set(re.findall(r"^\s*(?:import|from) (\w+)", source, re.MULTILINE))
    providers = packages_distributions()
    imported = [name for module in modules for name in providers.get(module, ())]
    assert _names(imported) - {"fmtct", "pydantic-core"} == _names(declared)


def _names(requirements):
    return {re.match(r"[\w-]+", line)[0].lower().replace("_", "-") for line in requirements}
