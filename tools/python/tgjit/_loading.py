"""Says what to install when the extension module lacks a system library."""

import re

DEBIAN_PACKAGES = {"LLVM": "libllvm{}", "jansson": "libjansson{}", "gomp": "libgomp{}", "omp": "libomp{}-19"}


def explained(error: ImportError) -> ImportError:
    missing = re.match(r"lib(\w+)\.so\.(\d+)[.\d]*(?=: )", str(error))
    if not missing or missing[1] not in DEBIAN_PACKAGES:
        return error
    package = DEBIAN_PACKAGES[missing[1]].format(missing[2])
    return ImportError(
        f"tgjit needs the system's {missing[0]} ({error}). On Debian and Ubuntu: apt-get install {package}. "
        "If it is in an unusual place, add its folder to LD_LIBRARY_PATH.",
        name=error.name,
        path=error.path,
    )
