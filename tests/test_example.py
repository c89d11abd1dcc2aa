import subprocess
import sys

from support import RMS_NORM, needs_compiler


def run_example():
    return subprocess.check_output([sys.executable, RMS_NORM.with_name("run.py")], text=True)


@needs_compiler
def test_it_builds_the_cxx_kernel_and_compares():
    assert "ran on aot, and it matches pyfunc" in run_example()


def test_with_no_compiler_it_runs_on_pyfunc_and_says_why(no_compiler):
    no_compiler()
    said = run_example()
    assert "ran on pyfunc" in said and "no C++ compiler" in said
