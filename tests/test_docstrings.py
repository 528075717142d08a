"""The API pages show every public name, its docstring agrees with its signature, and its examples run.

Docstrings are read from the source by griffe, as the pages read them. An entry with `merge_init_into_class: false`
is a result class, which users never construct.
"""

import ast
import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import griffe
import pytest
import yaml

import pysurvtree as pst

ROOT = Path(__file__).parents[1]
PACKAGE = griffe.load("pysurvtree", search_paths=[ROOT])
FREE_SECTIONS = {"Notes", "References", "See Also"}
NEEDS_R = re.compile(r"\bpst\.(validate|qualify|r\.to_r)\(")


def found_at(path):
    return target(PACKAGE[path.removeprefix("pysurvtree.")])


def target(member):
    return member.final_target if member.is_alias else member


def entries():
    for page in sorted((ROOT / "docs" / "api").glob("*.md")):
        for path, block in re.findall(r"^::: (\S+)\n((?: .*\n)*)", page.read_text("utf-8"), re.MULTILINE):
            yield found_at(path), (yaml.safe_load(block) or {}).get("options", {})


def members_shown(entry, options):
    """Only our package is loaded, so what a class inherits from scikit-learn is not among them."""
    members = entry.all_members if entry.is_class else {}
    names = options.get("members", [name for name in members if not name.startswith("_")])
    return [target(members[name]) for name in names]


ENTRIES = list(entries())
ON_PAGES = {entry.path: entry for entry, _ in ENTRIES}
RESULTS = {entry.path for entry, options in ENTRIES if options.get("merge_init_into_class") is False}
SHOWN = ON_PAGES | {m.path: m for entry in ENTRIES for m in members_shown(*entry) if m.is_function}


def name_of(shown):
    return shown.path.removeprefix("pysurvtree.")


def text_of(shown):
    return shown.docstring.value if shown.docstring else ""


def sections(shown):
    """Parsed without its owner, since griffe would fill in missing types and defaults from the signature."""
    return griffe.Docstring(text_of(shown)).parse("numpy", warnings=False)


def items(shown, kind):
    return [item for section in sections(shown) if section.kind.value == kind for item in section.value]


def parameters(shown):
    """By the names that a docstring gives them."""
    live = pkgutil.resolve_name(f"{shown.module.path}:{shown.path.removeprefix(shown.module.path + '.')}")
    if shown.path in RESULTS or shown.is_attribute or (shown.is_class and issubclass(live, Exception)):
        return {}
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    found = inspect.signature(live).parameters.values()
    return {stars.get(one.kind, "") + one.name: one for one in found if one.name != "self"}


def test_every_public_name_is_on_a_page():
    on_pages = [pkgutil.resolve_name(f"{entry.module.path}:{entry.name}") for entry in ON_PAGES.values()]
    missing = [
        f"{package.__name__}.{name}"
        for package in (pst, pst.metrics, pst.datasets, pst.r)
        for name in package.__all__
        if not inspect.ismodule(public := getattr(package, name))
        and not any(public is one for one in on_pages)
    ]
    assert missing == []


def test_every_class_that_is_returned_is_on_a_page():
    returned = {
        part.canonical_path
        for shown in SHOWN.values()
        if shown.is_function and isinstance(shown.returns, griffe.Expr)
        for part in shown.returns.iterate(flat=True)
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("pysurvtree.")
    }
    assert {found.path for found in map(found_at, returned) if found.is_class} - set(ON_PAGES) == set()


@pytest.mark.parametrize("shown", SHOWN.values(), ids=name_of)
def test_docstring(shown):
    parsed = sections(shown)
    assert [section.kind.value for section in parsed[:1]] == ["text"], "It needs a summary."
    assert {section.title for section in parsed if section.kind.value == "admonition"} <= FREE_SECTIONS

    signature, documented = parameters(shown), items(shown, "parameters")
    assert [item.name for item in documented] == list(signature)
    for item in documented:
        # Of a set of choices in braces, griffe takes the first for the default.
        if item.default is not None:
            assert ast.literal_eval(item.default) == signature[item.name].default, (
                f"The default of {item.name}"
            )

    returns, attributes = items(shown, "returns"), items(shown, "attributes")
    assert bool(returns) == (shown.is_function and str(shown.returns) != "None"), "Returns"
    assert attributes or shown.path not in RESULTS, "A result class needs Attributes."
    for name in (name for item in attributes for name in item.name.split(", ")):
        assert name in shown.all_members or name.endswith("_"), f"There is no attribute {name}."
    for item in documented + returns + attributes:
        assert item.annotation, f"{item.name} needs a type."
        # The page would print a bare "array-like" as a subtraction.
        printed = str(griffe.parse_docstring_annotation(item.annotation, shown.docstring))
        assert " - " not in printed, f"Add 'of shape (...)' to the type of {item.name}."
        assert item.description.strip(), f"{item.name or item.annotation} needs a description."

    assert items(shown, "examples") or shown.path not in ON_PAGES or shown.is_attribute, "It needs Examples."


@pytest.mark.parametrize(
    "shown",
    [
        pytest.param(shown, id=name_of(shown), marks=[pytest.mark.r] * bool(NEEDS_R.search(text_of(shown))))
        for shown in SHOWN.values()
        if ">>>" in text_of(shown)
    ],
)
def test_example(shown, tmp_path, monkeypatch):
    if ".to_lifelines(" in text_of(shown):
        pytest.importorskip("lifelines")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        text_of(shown), {}, shown.path, str(shown.filepath), shown.docstring.lineno - 1
    )
    assert example.examples[0].source == "import pysurvtree as pst\n"
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    if runner.run(example, out=report.append).failed:
        pytest.fail("".join(report), pytrace=False)
