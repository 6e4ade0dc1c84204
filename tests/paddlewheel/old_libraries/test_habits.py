"""Restoring is for good, so each test has a process of its own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

PARTS = "python removed_modules numpy pillow protobuf scikit_learn captured_functions every_removed_name_is_back"


def run(release, *arguments, folder=None):
    environment = {**os.environ, "PADDLEWHEEL_AS": release}
    done = subprocess.run([sys.executable, *arguments], env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_old_script_finds_the_libraries_of_its_time(tmp_path):
    parts = [
        *PARTS.split(),
        *filter(importlib.util.find_spec, ["yaml", "pandas", "cv2", "pyarrow", "librosa", "ruamel"]),
    ]
    assert run("1.8", Path(__file__).with_name("old_script.py"), *parts, folder=tmp_path) == parts


def test_a_release_restores_only_what_its_time_had_and_imports_no_library():
    script = "import sys; print('numpy' in sys.modules); import numpy; print('alen' in vars(numpy), numpy.float_(1))"
    assert run("2.6", "-c", script) == ["False", "False", "1.0"]


def test_pillow_has_its_image_module_as_after_importing_paddle():
    for imported in ("PIL", "PIL.Image"):
        assert run("2.6", "-c", f"import {imported}; print(PIL.Image.new('L', (3, 2)).width)") == ["3"]
