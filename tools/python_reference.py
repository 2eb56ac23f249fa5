"""Makes the page of the Python API from the package's signatures and docstrings."""

import ast
import re
from pathlib import Path
from typing import TypeAlias

PYTHON = Path(__file__).resolve().parents[1] / "python"
WIDTH = 100

Definition: TypeAlias = ast.FunctionDef | ast.ClassDef

PYTHON_HEAD = """\
# Python API

This page is made from the package's signatures and docstrings; `./dev docs` writes it.
[Use it from Python](python.md) has examples. A failure is an `etlens.Error`, which names the file,
the cause and the remedy.
"""


def statements_of(module: str) -> list[ast.stmt]:
    """From its source, since importing it could need torch."""
    path = PYTHON / module.replace(".", "/")
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(path.read_text()).body if path.exists() else []


def definition_of(module: str, name: str) -> Definition | None:
    for statement in statements_of(module):
        if isinstance(statement, Definition) and statement.name == name:
            return statement
        if isinstance(statement, ast.ImportFrom) and name in (a.name for a in statement.names):
            return definition_of(statement.module or "", name)
    return None


def public_definitions(module: str) -> list[Definition]:
    """The functions of its `__all__`, and then the classes."""
    (names,) = (
        ast.literal_eval(statement.value)
        for statement in statements_of(module)
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "__all__"
    )
    found = filter(None, (definition_of(module, name) for name in names))
    return sorted(found, key=lambda each: isinstance(each, ast.ClassDef))


def signature(name: str, function: ast.FunctionDef) -> str:
    """Without the parameters' types, which editors show and which would treble its length."""
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    parameters = re.sub(r"^self(, )?", "", ast.unparse(function.args)).replace("'", '"')
    result = ast.unparse(function.returns).strip("'") if function.returns else "None"
    return f"{name}({parameters})" + ("" if result == "None" else f" -> {result}")


def code_block(call: str) -> str:
    lines = [""]
    for word in re.findall(r"-> .*|\S+", call):
        if len(lines[-1]) + len(word) > WIDTH:
            lines.append("    ")
        lines[-1] += word + " "
    return "```text\n" + "\n".join(line.rstrip() for line in lines) + "\n```\n"


def escaped(text: str) -> str:
    """Markdown would take `<i>` outside a code span for a tag."""
    return re.sub(r"(`[^`]*`)|<", lambda match: match[1] or "&lt;", text)


def prose(definition: Definition) -> str:
    """Its docstring, with the entries of `Args:` and the like as a list."""
    text = ast.get_docstring(definition) or ""
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^(Returns|Raises):\n +", r"\1: ", text, flags=re.MULTILINE)
    text = re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return escaped(re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)) + "\n"


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def attributes_in(statements: list[ast.stmt], prefix: str) -> dict[str, str]:
    """The public names that are assigned, each with the docstring that may follow."""
    found = {}
    for statement, following in zip(statements, [*statements[1:], ast.Pass()], strict=True):
        match = re.match(rf"{prefix}([A-Za-z]\w*)(:| =)", ast.unparse(statement))
        if match and isinstance(statement, ast.Assign | ast.AnnAssign):
            about = ast.literal_eval(ast.unparse(following)) if is_docstring(following) else ""
            found[match[1]] = escaped(re.sub(r"\n +", "\n", about))
    return found


def class_parts(definition: ast.ClassDef) -> list[str]:
    parts = [prose(definition)]
    members = attributes_in(definition.body, "")
    for method in definition.body:
        if not isinstance(method, ast.FunctionDef):
            continue
        if method.name == "__init__":
            members |= attributes_in(method.body, r"self\.")
            if "Args:" in (ast.get_docstring(definition) or ""):  # Users make no others.
                parts.insert(0, code_block(signature(definition.name, method)))
        elif not method.name.startswith("_"):
            is_property = any("property" in ast.unparse(each) for each in method.decorator_list)
            members[method.name if is_property else signature(method.name, method)] = prose(method)
    described = " ".join(re.findall(r"^- `(.*?)`", "".join(parts), re.MULTILINE))
    plain = [name for name, about in members.items() if not about.strip()]
    plain = [f"`{name}`" for name in plain if name not in re.findall(r"\w+", described)]
    lines = ["- " + ", ".join(plain)] if plain else []
    for name, about in members.items():
        if about.strip():
            lines.append(f"- `{name}`: " + re.sub(r"\n+", "\n  ", about.strip()))
    return [*parts, "Members:\n" if lines else "", "\n".join(lines) + "\n"]


def python_page() -> str:
    parts = [PYTHON_HEAD]
    for module in "etlens", "etlens.testing":
        for definition in public_definitions(module):
            parts.append(f"## {module}.{definition.name}\n")
            if isinstance(definition, ast.ClassDef):
                parts += class_parts(definition)
            else:
                parts += [code_block(signature(definition.name, definition)), prose(definition)]
    return "\n".join(part for part in parts if part.strip())
