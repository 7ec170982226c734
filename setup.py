"""Builds the C core and embeds the kernels in it. The metadata is in pyproject.toml."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("kernels")
CORE = Path("csrc")
GENERATED = Path("build/generated")
INCLUDE = re.compile(r'#include "(.+)"')


def flatten(name: str, seen: set[str]) -> str:
    """A kernel file with each include pasted in once, so drivers need no include path."""
    if name in seen:
        return ""
    seen.add(name)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate((KERNELS / name).read_text("utf-8").splitlines(), 1):
        if included := INCLUDE.match(line):
            lines += [flatten(included[1], seen), f'#line {number + 1} "{name}"']
        else:
            lines.append(line)
    return "\n".join(lines)


def write_if_changed(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8")
    return path


def embed(kernel: Path) -> Path:
    # Numbers, because MSVC limits a string literal to 64 KB.
    text = flatten(kernel.relative_to(KERNELS).as_posix(), set()).encode("ascii") + b"\n\0"
    rows = ",\n".join(",".join(map(str, text[i : i + 32])) for i in range(0, len(text), 32))
    source = f"const char vx_source_{kernel.stem}[] = {{\n{rows}}};\n"
    return write_if_changed(GENERATED / f"source_{kernel.stem}.c", source)


def list_method_tables() -> None:
    names = sorted(path.stem.removeprefix("bind_") for path in CORE.glob("python/bind_*.c"))
    tables = " ".join(f"X({name})" for name in names)
    write_if_changed(GENERATED / "method_tables.h", f"#define VX_PY_METHOD_TABLES(X) {tables}\n")


def compile_on_all_cores(compiler) -> None:
    """setuptools builds several extensions at once, but the files of one in turn."""
    in_turn = compiler.compile

    def at_once(sources: list[str], **options) -> list[str]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda source: in_turn([source], **options)[0], sources))

    compiler.compile = at_once


class BuildCore(build_ext):
    def build_extension(self, extension: Extension) -> None:
        list_method_tables()
        extension.sources += [str(embed(kernel)) for kernel in sorted(KERNELS.rglob("*.cl"))]
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/std:c11", "/O2"]
        else:
            flags = "-std=c11 -fvisibility=hidden -Wall -Wextra -Wshadow -Wno-unused-parameter"
            if "-fsanitize" not in os.environ.get("CFLAGS", ""):
                flags += " -O3"
            extension.extra_compile_args = flags.split()
            if sys.platform == "linux":
                extension.extra_link_args = ["-pthread", "-ldl", "-lm"]
            compile_on_all_cores(self.compiler)
        super().build_extension(extension)


setup(
    ext_modules=[
        Extension(
            "voxray._core",
            sources=sorted(map(str, CORE.rglob("*.c"))),
            depends=sorted(map(str, [*CORE.rglob("*.h"), *KERNELS.rglob("*.*")])),
            include_dirs=[str(CORE), str(KERNELS), str(GENERATED), numpy.get_include()],
            define_macros=[("Py_LIMITED_API", "0x030B0000"), ("_GNU_SOURCE", "1")],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
