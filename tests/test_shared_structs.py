"""The structs that the host and the kernels share have one layout."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import voxray as vr

HEADER = Path(__file__).parents[1] / "kernels" / "volume" / "shared.h"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_sizes_and_offsets_agree(tmp_path):
    text = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)
    measures = []
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, flags=re.S):
        members = re.findall(r"(\w+)(?:\[\w+\])*\s*[,;]", body)
        measures += [f"sizeof({name})", *(f"(size_t)&(({name} *)0)->{member}" for member in members)]

    prints = "".join(f'printf("%zu ", {measure});' for measure in measures)
    (tmp_path / "layout.c").write_text(f"#include <stdio.h>\n{text}\nint main(void) {{ {prints} }}")
    subprocess.run(["cc", "layout.c", "-o", "layout"], cwd=tmp_path, check=True)
    on_host = subprocess.run(["./layout"], cwd=tmp_path, check=True, capture_output=True).stdout.split()

    on_device = np.zeros(len(measures), np.int32)
    stores = "".join(f"out[{i}] = {measure};" for i, measure in enumerate(measures))
    vr.Program(f"{text}\n__kernel void layout(__global int *out) {{ {stores} }}").layout(on_device, size=1)
    assert len(measures) > 80
    assert on_device.tolist() == list(map(int, on_host))
