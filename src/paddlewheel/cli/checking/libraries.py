"""Modules and names that are not Paddle's: what to install, and what today's releases have dropped."""

from __future__ import annotations

import importlib.metadata
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from paddlewheel.cli.checking import modules

# Where pip's name is not the module's.
_DISTRIBUTIONS = {
    "attr": "attrs", "Bio": "biopython", "bs4": "beautifulsoup4", "Crypto": "pycryptodome", "cv2": "opencv-python",
    "dateutil": "python-dateutil", "docx": "python-docx", "dotenv": "python-dotenv", "faiss": "faiss-cpu",
    "fitz": "pymupdf", "git": "gitpython", "lap": "lapx", "Levenshtein": "levenshtein", "mpl_toolkits": "matplotlib",
    "OpenGL": "pyopengl", "osgeo": "gdal", "PIL": "pillow", "pylab": "matplotlib",
    "pywt": "pywavelets", "ruamel": "ruamel.yaml", "serial": "pyserial", "skimage": "scikit-image",
    "sklearn": "scikit-learn", "skopt": "scikit-optimize", "yaml": "pyyaml", "zmq": "pyzmq", "ppdet": "paddledet",
    "distutils": "setuptools", "Polygon": "polygon3", "Cython": "cython",
    "grpc": "grpcio", "hydra": "hydra-core", "progressbar": "progressbar2", "pynvml": "nvidia-ml-py",
}  # fmt: skip
_NAMED_ALIKE = """addict albumentations attrdict colorlog easydict einops flask ftfy gym gymnasium h5py imageio imgaug
    jieba joblib librosa lmdb loguru lxml matplotlib motmetrics networkx nltk numba omegaconf onnx onnxruntime
    openpyxl paddlehub paddlenlp paddleocr paddleseg paddleslim pandas parl pgl prettytable psutil pyclipper
    pycocotools rapidfuzz regex requests scipy seaborn sentencepiece seqeval shapely soundfile tabulate tensorboardX
    termcolor terminaltables tokenizers typeguard visualdl wandb yacs"""
_PYTHON_2_MODULES = {
    "__builtin__": "builtins", "BaseHTTPServer": "http.server", "commands": "subprocess",
    "ConfigParser": "configparser", "copy_reg": "copyreg", "cPickle": "pickle", "cStringIO": "io",
    "HTMLParser": "html.parser", "httplib": "http.client", "md5": "hashlib", "Queue": "queue", "sets": "set",
    "SocketServer": "socketserver", "StringIO": "io", "thread": "threading", "Tkinter": "tkinter",
    "urllib2": "urllib.request", "urlparse": "urllib.parse",
}  # fmt: skip
PYTHON_2_BUILTINS = {
    "basestring": "str", "execfile": "exec", "long": "int", "raw_input": "input", "reduce": "functools.reduce",
    "reload": "importlib.reload", "unichr": "chr", "unicode": "str", "xrange": "range",
}  # fmt: skip
# Of libraries that a check does not import: the distribution, the release that dropped it, and what replaces it.
_DROPPED = {
    "scipy.misc.imread": ("scipy", "1.3", "imageio.imread"),
    "scipy.misc.imsave": ("scipy", "1.3", "imageio.imwrite"),
    "scipy.misc.imresize": ("scipy", "1.3", "Pillow's Image.resize"),
    "scipy.misc.toimage": ("scipy", "1.3", "Pillow's Image.fromarray"),
    "skimage.measure.compare_psnr": ("scikit-image", "0.18", "skimage.metrics.peak_signal_noise_ratio"),
    "skimage.measure.compare_ssim": ("scikit-image", "0.18", "skimage.metrics.structural_similarity"),
    "yaml.load": ("pyyaml", "6", "yaml.safe_load"),
    "sklearn.cross_validation": ("scikit-learn", "0.20", "sklearn.model_selection"),
    "sklearn.externals.joblib": ("scikit-learn", "0.23", "joblib"),
    "sklearn.utils.linear_assignment_": ("scikit-learn", "0.23", "scipy.optimize.linear_sum_assignment"),
}
# What only some platforms or packagers have.
_NOT_EVERYWHERE = ("sys._MEIPASS", "sys.frozen", "sys.getwindowsversion", "os.startfile", "os.add_dll_directory")


def why_missing(module: str) -> tuple[str, str]:
    """The kind of finding for a top-level module that is not found, and its message."""
    if module in _PYTHON_2_MODULES:
        return "python2", f"{module} is a module of Python 2. Python 3 has {_PYTHON_2_MODULES[module]}"
    if module in _DISTRIBUTIONS or module in _NAMED_ALIKE.split():
        return "module", f"{module} is not installed: pip install {_DISTRIBUTIONS.get(module, module)}"
    # A stranger may own this name on the index, so it is not handed over as a command to paste.
    return "module", f"{module} is neither installed nor in the project. If it is a public package, pip install it"


def has(dotted: str) -> bool:
    """Whether a module that this process has imported anyway has the name."""
    parent, _, name = dotted.rpartition(".")
    return parent in sys.modules and hasattr(sys.modules[parent], name)


def why_gone(dotted: str, path: Sequence[Path]) -> str | None:
    """Why a library lacks this name today, or None if it has it or only importing the library would tell."""
    if dotted in _DROPPED:
        name, since, instead = _DROPPED[dotted]
        installed = next(iter(importlib.metadata.distributions(name=name, path=list(map(str, path)))), None)
        if installed and Version(installed.version) >= Version(since):
            return f"{dotted} is not in {name} {installed.version}. Use {instead}"
        return None
    parent, _, name = dotted.rpartition(".")
    top, module = parent.partition(".")[0], sys.modules.get(parent)
    if not inspect.ismodule(module) or dotted in _NOT_EVERYWHERE or name.startswith("_"):
        return None
    if top not in sys.stdlib_module_names and top not in ("numpy", "PIL"):
        return None
    if has(dotted) or modules.find(name, map(Path, getattr(module, "__path__", ()))):
        return None
    if top in sys.stdlib_module_names:
        return "{} is not in Python {}.{}".format(dotted, *sys.version_info)
    return f"{dotted} is not in {top} {sys.modules[top].__version__}"
