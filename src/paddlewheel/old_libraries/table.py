"""Every habit that is restored. docs/releases.md is generated from this table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


class Habit(NamedTuple):
    """A name that a library has removed, or a way of calling that it now refuses. A call that works never changes."""

    module: str
    name: str  # Dotted within the module. Empty for the module itself.
    until: str  # The last release of Paddle under which it is restored.
    source: str  # `module:name`, where a leading dot means this package. For a call, it gets the function first.
    what: str = ""  # The calls that work again.
    error: str = ""  # A pattern in the error of those calls. Without one, `source` wraps the function.

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}".rstrip(".")

    @property
    def is_removed(self) -> bool:
        return not self.what


def _removed(module: str, until: str, source: str, names: str) -> Iterator[Habit]:
    """`old=new` takes the name `new` of `source`, or all of it if that is empty."""
    for old, renamed, new in (word.partition("=") for word in names.split()):
        yield Habit(module, old, until, f"{source}:{new if renamed else old.rpartition('.')[2]}")


def _calls(module: str, until: str, source: str, names: str, what: str, error: str) -> Iterator[Habit]:
    return (Habit(module, name, until, source, what, error) for name in names.split())


_RAGGED = "Sequences of unequal lengths give an array of objects", "inhomogeneous"
_ONE_ELEMENT = "An array of one element works as a number", "0-dimensional"
_BY_POSITION = "Arguments by position", "positional arguments? but"
_NO_INTEGER = "cannot be interpreted as an integer"

_OLD_FREQUENCIES = "Frequencies such as `H`, `15T` and `M`", "Invalid frequency|no longer supported"

HABITS = [
    # Python
    *_removed("collections", "2.4", "collections.abc", """Awaitable Callable Collection Container Coroutine Generator
        Hashable ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping MutableSequence MutableSet
        Reversible Sequence Set Sized ValuesView"""),
    *_removed("base64", "2.4", "base64", "decodestring=decodebytes encodestring=encodebytes"),
    *_removed("configparser", "2.6", "configparser", "SafeConfigParser=ConfigParser"),
    *_removed("fractions", "2.4", ".python", "gcd"),
    *_removed("inspect", "2.6", ".python", "ArgSpec getargspec"),
    *_removed("threading", "2.4", "threading", "Thread.isAlive=Thread.is_alive"),
    *_removed("time", "2.4", "time", "clock=process_time"),
    Habit("imp", "", "2.6", ".imp:"),
    Habit("pkg_resources", "", "3.3", ".pkg_resources:"),
    Habit("builtins", "open", "2.4", ".python:open_universally", "The mode `U`", "invalid mode: '.*U"),
    Habit("json", "loads", "2.4", ".python:without_encoding", "`encoding=`, which is ignored", "argument 'encoding'"),
    Habit("random", "sample", "2.4", ".python:sample_a_set", "A set as the population", "must be a sequence"),
    Habit("random", "shuffle", "2.4", ".python:shuffle_by", "A function as `random`", "were given|argument 'random'"),
    *_calls("random", "2.6", ".python:with_whole_floats", "randint randrange", "Floats that are whole", _NO_INTEGER),
    # NumPy
    *_removed("numpy", "2.6", "builtins", "bool complex float int long=int object str unicode=str"),
    *_removed("numpy", "2.4", "builtins", "alen=len"),
    *_removed("numpy", "2.4", "numpy", "typeDict=sctypeDict"),
    *_removed("numpy", "2.4", "warnings", "warnings="),
    *_removed("numpy", "2.4", ".arrays", "asscalar"),
    *_removed("numpy", "3.3", "math", "math="),
    *_removed("numpy", "3.3", "numpy", """Inf=inf Infinity=inf NAN=nan NaN=nan PINF=inf infty=inf alltrue=all
        bool8=bool_ cfloat=complex128 complex_=complex128 cumproduct=cumprod float_=float64 int0=intp uint0=uintp
        longfloat=longdouble mat=asmatrix object0=object_ product=prod round_=round row_stack=vstack sometrue=any
        str0=str_ string_=bytes_ trapz=trapezoid unicode_=str_ lib.pad ndarray.tostring=ndarray.tobytes"""),
    *_removed("numpy", "3.3", "numpy.exceptions", "AxisError ComplexWarning RankWarning VisibleDeprecationWarning"),
    *_removed("numpy", "3.3", ".arrays", "NINF asfarray in1d msort sctypes ndarray.itemset ndarray.ptp"),
    *_calls("numpy", "2.4", ".arrays:ragged", "array asanyarray asarray", *_RAGGED),
    Habit("numpy", "save", "2.4", ".arrays:save_ragged", *_RAGGED),
    *_calls("numpy.random", "2.4", ".arrays:of_ragged", "choice permutation", *_RAGGED),
    *_calls("numpy", "2.4", ".arrays:of_iterator", "hstack stack vstack", "An iterator of arrays", '"sequence" type'),
    Habit("numpy", "linspace", "1.8", ".arrays:float_count", "A float as `num`, which is cut", _NO_INTEGER),
    Habit("numpy", "array", "3.3", ".arrays:copy_if_needed", "`copy=False` copies if it must", "Unable to avoid copy"),
    Habit("numpy", "fromstring", "3.3", ".arrays:from_bytes", "Binary data", "binary mode"),
    Habit("numpy", "reshape", "3.3", ".arrays:new_shape", "`newshape=`", "'newshape'|'shape'"),
    *_calls("numpy", "3.3", ".arrays:interpolation", "percentile quantile", "`interpolation=`", "'interpolation'"),
    *_calls("numpy", "3.3", ".arrays:of_only_element", "ndarray.__float__ ndarray.__int__", *_ONE_ELEMENT),
    # Pillow and OpenCV
    Habit("PIL", "Image", "3.3", "PIL.Image"),  # Importing Paddle loads it, so scripts only `import PIL`.
    *_removed("PIL", "1.8", "PIL", "PILLOW_VERSION=__version__"),
    *_removed("PIL.Image", "2.6", "PIL.Image", "ANTIALIAS=LANCZOS CUBIC=BICUBIC LINEAR=BILINEAR"),
    *_removed("PIL.ImageDraw", "2.6", ".images", "ImageDraw.textsize ImageDraw.multiline_textsize"),
    *_removed("PIL.ImageFont", "2.6", ".images", """FreeTypeFont.getoffset FreeTypeFont.getsize ImageFont.getsize
        FreeTypeFont.getsize_multiline"""),
    Habit("PIL.ImageDraw", "ImageDraw.rectangle", "2.4", ".images:any_corners", "Corners in any order", "greater than"),
    *_calls("cv2", "2.4", ".images:float_points", "arrowedLine circle line putText rectangle",
        "Floats in points, which are cut", "Can't parse"),
    Habit("cv2", "findContours", "2.4", ".images:with_image", "Unpacked into three, the image comes first"),
    # librosa
    *_calls("librosa.core.audio", "2.6", ".audio:by_position", "load resample", *_BY_POSITION),
    *_calls("librosa.core.spectrum", "2.6", ".audio:by_position", "amplitude_to_db power_to_db stft", *_BY_POSITION),
    *_calls("librosa.effects", "2.6", ".audio:by_position", "split trim", *_BY_POSITION),
    *_calls("librosa.feature.spectral", "2.6", ".audio:by_position", "melspectrogram mfcc", *_BY_POSITION),
    *_calls("librosa.filters", "2.6", ".audio:by_position", "mel", *_BY_POSITION),
    # Files
    *_removed("pyarrow", "2.4", ".arrow", """SerializationContext default_serialization_context=SerializationContext
        deserialize serialize"""),
    *_calls("yaml", "2.6", ".python:safe_loader", "load load_all", "No `Loader` means the safe one", "'Loader'"),
    *_calls("ruamel.yaml", "2.6", ".python:safe_yaml", "load safe_load", "They read with the safe loader", "removed"),
    Habit("google.protobuf", "descriptor", "2.6", "", "`_pb2.py` files from a `protoc` before 3.19"),
    # SciPy, scikit-learn and pandas
    *_removed("scipy", "2.4", "numpy", "interp"),
    *_removed("scipy.integrate", "2.6", "scipy.integrate", "cumtrapz=cumulative_trapezoid trapz=trapezoid"),
    *_removed("scipy.linalg", "2.6", "numpy", "tril triu"),
    *_removed("scipy.misc", "1.8", "scipy.special", "comb factorial logsumexp"),
    *_removed("scipy.misc", "1.8", ".images", "imread imresize imsave"),
    *_removed("scipy.signal", "2.6", "scipy.signal.windows", "blackman gaussian hamming hann hanning=hann kaiser"),
    Habit("sklearn.externals.joblib", "", "2.4", "joblib:"),
    Habit("sklearn.externals.six", "", "2.4", "six:"),
    *_calls("sklearn.metrics", "2.6", ".frames:squared", "mean_squared_error", "`squared=`", "'squared'"),
    Habit("sklearn.preprocessing", "OneHotEncoder.__init__", "2.6", ".frames:sparse", "`sparse=`", "'sparse'"),
    Habit("sklearn.manifold", "TSNE.__init__", "2.6", ".frames:iterations", "`n_iter=`", "'n_iter'"),
    *_removed("pandas", "1.8", ".frames", "DataFrame.as_matrix Series.as_matrix"),
    *_removed("pandas", "2.6", ".frames", "DataFrame.append=append_rows Series.append=append_values"),
    *_removed("pandas", "2.6", "pandas", "DataFrame.iteritems=DataFrame.items Series.iteritems=Series.items"),
    *_removed("pandas", "3.3", "pandas", "DataFrame.applymap=DataFrame.map"),
    Habit("numpy", "issubdtype", "3.3", ".frames:text_as_objects", "A text column of pandas counts as objects",
        "Cannot interpret '<?[Ss]tring"),
    *_calls("pandas", "3.3", ".frames:any_date_format", "read_csv to_datetime",
        "`infer_datetime_format=`, which is now always done", "'infer_datetime_format'"),
    *_calls("pandas", "3.3", ".frames:fill_by_method", "DataFrame.fillna Series.fillna", "`method=`",
        "'method'|argument: 'value'"),
    *_calls("pandas", "3.3", ".frames:old_frequencies",
        "date_range DataFrame.resample Series.resample DataFrame.asfreq Series.asfreq", *_OLD_FREQUENCIES),
    *_calls("pandas.tseries.frequencies", "3.3", ".frames:old_frequencies", "to_offset", *_OLD_FREQUENCIES),
    Habit("pandas", "read_csv", "2.6", ".frames:bad_lines", "`error_bad_lines=`, `warn_bad_lines=`", "_bad_lines'"),
]  # fmt: skip


def find(path: str) -> Habit | None:
    """The habit of a dotted name, such as `numpy.float`. Of several, the one that the fewest releases restore."""
    return min((each for each in HABITS if each.path == path), key=lambda each: each.until, default=None)
