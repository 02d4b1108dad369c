"""The probe's child inside the user's Python.

It answers the requests that src/probe/child/ answers, with real PyTorch as the host, and it can
import extension modules. It holds no opinion: the parent decides what to do, and what a reply means.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.machinery
import importlib.util
import json
import os
import platform
import re
import site
import sys
import sysconfig
from typing import Any, Callable

CHANNEL = int(os.environ.pop("ELFCHECK_PROBE_CHILD"))
CHANNEL_LOST = 213
MOST_DEVICES = 2
PLUGGABLE = 3
WORK_SIZE = 4096


class DeviceMemory:
    """Lets PyTorch view memory by its address."""

    def __init__(self, pointer: int, size: int) -> None:
        self.__cuda_array_interface__ = {"shape": (size,), "typestr": "|u1", "data": (pointer, False), "version": 2}


class TorchHost:
    """The functions of host.c. The parent picks the allocator through the environment."""

    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.streams: dict[int, Any] = {}
        self.scratch: dict[int, Any] = {}
        self.tensors: dict[int, Any] = {}
        self.allocator: Any = None
        self.pool: Any = None

    def describe(self) -> str:
        cuda = self.torch.cuda
        gpu = cuda.get_device_name(0) if cuda.is_available() else "no GPU"
        return f"PyTorch {self.torch.__version__}, CUDA {self.torch.version.cuda or 'none'}, {gpu}"

    def devices(self) -> int:
        cuda = self.torch.cuda
        usable = self.torch.version.cuda and cuda.is_available()
        return min(int(cuda.device_count()), MOST_DEVICES) if usable else 0

    def select(self, device: int) -> int:
        self.torch.cuda.set_device(device)
        if device not in self.streams:
            self.streams[device] = self.torch.cuda.Stream()
        return int(self.streams[device].cuda_stream)

    def plug(self, allocate: int, release: int) -> None:
        self.allocator = self.torch._C._cuda_customAllocator(allocate, release)

    def allocate(self, path: int, size: int) -> int:
        torch = self.torch
        if path == PLUGGABLE:
            self.pool = torch.cuda.MemPool(self.allocator)
            with torch.cuda.use_mem_pool(self.pool):
                tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
        else:
            tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
        torch.cuda.synchronize()
        self.tensors[tensor.data_ptr()] = tensor
        return int(tensor.data_ptr())

    def release(self, path: int, pointer: int, size: int) -> None:
        del self.tensors[pointer]
        self.pool = None
        self.torch.cuda.synchronize()
        self.torch.cuda.empty_cache()

    def view(self, pointer: int, size: int) -> Any:
        return self.torch.as_tensor(DeviceMemory(pointer, size), device="cuda")

    def write(self, pointer: int, size: int, byte: int) -> None:
        self.view(pointer, size).fill_(byte)
        self.torch.cuda.synchronize()

    def compare(self, pointer: int, size: int, byte: int) -> int:
        return int((self.view(pointer, size).cpu() != byte).sum())

    def work(self, byte: int) -> int:
        torch = self.torch
        device = torch.cuda.current_device()
        if device not in self.scratch:
            self.scratch[device] = torch.empty(WORK_SIZE, dtype=torch.uint8, device="cuda")
        self.scratch[device].fill_(byte)
        torch.cuda.synchronize()
        return int((self.scratch[device].cpu() != byte).sum())

    def empty_cache(self) -> None:
        self.scratch.pop(self.torch.cuda.current_device(), None)
        self.torch.cuda.empty_cache()

    def run(self, code: str, side_stream: bool) -> None:
        cuda = self.torch.cuda
        with cuda.stream(self.streams[cuda.current_device()] if side_stream else cuda.default_stream()):
            exec(compile(code, "<recipe>", "exec", optimize=0), {"torch": self.torch})  # noqa: S102
        # Blocks that the recipe left cached would blur the next measurement of usage.
        cuda.empty_cache()


class Child:
    """One method for each request."""

    def __init__(self) -> None:
        self.libraries: dict[str, ctypes.CDLL] = {}
        self.torch_host: TorchHost | None = None
        self.buffers: list[ctypes.Array[ctypes.c_char]] = []

    def hello(self) -> dict[str, Any]:
        return {
            "executable": sys.executable,
            "implementation": sys.implementation.name,
            "version": list(sys.version_info[:3]),
            "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
            "machine": platform.machine(),
            "suffixes": importlib.machinery.EXTENSION_SUFFIXES,
            "sites": [*site.getsitepackages(), site.getusersitepackages()],
            "has_torch": importlib.util.find_spec("torch") is not None,
        }

    def prefer(self, path: str) -> None:
        sys.path.insert(0, path)
        importlib.invalidate_caches()

    def load(self, path: str, is_global: bool) -> None:
        self.libraries[path] = ctypes.CDLL(path, os.RTLD_NOW | (os.RTLD_GLOBAL if is_global else os.RTLD_LOCAL))

    def load_module(self, path: str, root: str) -> str | None:
        """Imports an extension, and says so if it had to go around the package."""
        if not root:
            root = os.path.dirname(path)
            while os.path.exists(os.path.join(root, "__init__.py")):
                root = os.path.dirname(root)
            self.prefer(root)
        folder, file = os.path.split(os.path.relpath(path, root))
        name = ".".join(part for part in [*folder.split(os.sep), file.split(".")[0]] if part and part != "__init__")
        misses = Misses(root)
        detour = import_through_package(name, path, misses)
        if detour:
            detour += import_file(name, path, misses)
        self.load(path, is_global=False)
        return detour

    def import_package(self, name: str) -> None:
        importlib.import_module(name)

    def resolve(self, path: str, function: str) -> int | None:
        return ctypes.cast(self.libraries[path][function], ctypes.c_void_p).value

    def call(self, path: str, function: str, arguments: list[int | list[int]]) -> list[int]:
        """Gives the result, then the first word of each buffer."""
        first_buffer = len(self.buffers)
        words = [self.word(argument) for argument in arguments]
        native = self.libraries[path][function]
        native.restype = ctypes.c_uint64
        result = native(*map(ctypes.c_uint64, words))
        return [result, *(ctypes.c_uint64.from_buffer(buffer).value for buffer in self.buffers[first_buffer:])]

    def word(self, argument: int | list[int]) -> int:
        if isinstance(argument, int):
            return argument
        # A library may keep the address, so the buffer is never freed.
        self.buffers.append(ctypes.create_string_buffer(bytes(argument), len(argument) + 8))
        return ctypes.addressof(self.buffers[-1])

    def maps(self) -> str:
        with open("/proc/self/maps", errors="replace") as maps:
            return maps.read()

    def peek(self, addresses: list[int]) -> list[int]:
        return [ctypes.c_uint64.from_address(address).value for address in addresses]

    def import_torch(self) -> None:
        self.torch_host = TorchHost()

    def host(self, function: str, arguments: list[Any]) -> Any:
        return getattr(self.torch_host, function)(*arguments)

    def exit(self) -> None:
        pass


class Misses:
    """The last finder of all. It notes which modules were absent, since C code often drops that cause."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.names: list[str] = []
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.names.append(name)

    def is_outside(self, name: str) -> bool:
        """A namespace package of the wheel, having no __init__.py, is shared with other distributions."""
        top, *inner = name.split(".")
        folders = [os.path.join(self.root, top, *inner[:depth]) for depth in range(len(inner))]
        is_own = any(os.path.exists(os.path.join(folder, "__init__.py")) for folder in folders)
        return not is_own and top not in getattr(sys, "stdlib_module_names", ())

    def cause_of(self, error: BaseException) -> str | None:
        """The outside package whose absence caused an error."""
        link: BaseException | None = error
        while link and not isinstance(link, ModuleNotFoundError):
            link = link.__cause__ or link.__context__
        if isinstance(link, ModuleNotFoundError):
            name = link.name
        else:
            # The loader's own complaints have a path.
            name = self.names[-1] if isinstance(error, ImportError) and not error.path and self.names else None
        return name if name and self.is_outside(name) else None


def extensions_imported_by(package: str) -> set[str]:
    """Imports a package, and gives the real paths of the extension modules that were initialised meanwhile."""
    paths: set[str] = set()
    loader: Any = importlib.machinery.ExtensionFileLoader
    execute = loader.exec_module

    def execute_and_note(self: importlib.machinery.ExtensionFileLoader, module: object) -> None:
        execute(self, module)
        paths.add(os.path.realpath(self.path))

    loader.exec_module = execute_and_note
    try:
        if package:
            importlib.import_module(package)
    finally:
        loader.exec_module = execute
    return paths


def import_through_package(name: str, path: str, misses: Misses) -> str | None:
    """Gives the reason where the import, through no fault of the wheel, did not reach the file."""
    if not all(part.isidentifier() for part in name.split(".")):
        return "its path is no module name"
    try:
        # OpenCV's package imports its file under another name, and a second import of the file fails.
        if os.path.realpath(path) in extensions_imported_by(name.rpartition(".")[0]):
            return None
        module = importlib.import_module(name)
    except Exception as error:
        package = misses.cause_of(error)
        if package is None:
            raise
        return f"its package needs {package}, which is not installed"
    found = getattr(module, "__file__", None) or path
    return None if os.path.realpath(found) == os.path.realpath(path) else "another file has its module name"


def import_file(name: str, path: str, misses: Misses) -> str:
    misses.names.clear()
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    try:
        loader.exec_module(importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=path)))
    except Exception as error:
        if misses.cause_of(error) is None:
            raise
        return ", so the file was loaded directly, and its own initialisation could not finish"
    return ", so the file was loaded directly"


def words_of(error: BaseException) -> str:
    """One line, from the innermost cause: packages wrap the loader's words in pages of advice."""
    while isinstance(error.__cause__, (ImportError, OSError)):
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    cuda_error = re.search(r"cudaError\w+", str(error))
    if cuda_error:
        return f"{lines[0]} ({cuda_error.group()})"
    return f"{type(error).__name__}: {' '.join(lines)}"


def channel_inode() -> int | None:
    try:
        return os.fstat(CHANNEL).st_ino
    except OSError:
        return None


def main() -> None:
    os.environ.pop("LD_PRELOAD", None)
    os.set_inheritable(CHANNEL, False)
    child, pid, inode = Child(), os.getpid(), channel_inode()
    for line in os.fdopen(CHANNEL, "rb", closefd=False):
        request = json.loads(line)
        reply = {"ticket": request.pop("ticket")}
        operation = request.pop("operation")
        handler: Callable[..., Any] = getattr(child, operation)
        try:
            reply["value"] = handler(**request)
        except Exception as error:  # noqa: BLE001 (the parent judges every failure)
            reply["error"] = words_of(error)
        if os.getpid() != pid:
            os._exit(0)
        if channel_inode() != inode:
            os._exit(CHANNEL_LOST)
        with os.fdopen(CHANNEL, "wb", closefd=False) as channel:
            channel.write(f"\n{json.dumps(reply)}\n".encode())
        if operation == "exit":
            return


if __name__ == "__main__":
    main()
