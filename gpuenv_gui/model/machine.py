"""What a scan saw of the machine as a whole. None means unknown unless a field says otherwise."""

from typing import Literal

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.text import Text

System = Literal["linux", "windows", "wsl", "other"]
Origin = Literal["runfile", "package", "conda", "wheel", "installer", "gpuenv", "unknown"]


class PciDevice(Record, frozen=True):
    address: str
    vendor: int
    device: int
    kernel_driver: str | None = None


class Gpu(Record, frozen=True):
    name: str
    source: Literal["nvml", "cuda", "nvidia-smi", "pci", "described"]
    capability: str | None = None
    memory_bytes: int | None = None
    uuid: str | None = None
    hidden: bool = False  # CUDA starts, and lists other GPUs but not this one
    free_bytes: int | None = None
    memory_errors: int | None = None  # uncorrected, since the driver was loaded
    partitioned: bool = False  # MIG mode
    prohibited: bool = False  # its compute mode allows no program
    pci: PciDevice | None = None  # for a card that the driver does not list
    driver_model: Literal["WDDM", "TCC", "MCDM"] | None = None  # on Windows


class ApiStatus(Record, frozen=True):
    """How one of the driver's libraries answered its start-up call."""

    state: Literal["ok", "absent", "error", "unknown"] = "unknown"
    code: int | None = None
    detail: Text | None = None


class DriverFile(Record, frozen=True):
    """The file that is really loaded for one of the driver's libraries."""

    path: str
    version: str | None = None
    kind: Literal["driver", "stub", "compat"] = "driver"
    variable: str | None = None  # LD_PRELOAD, LD_LIBRARY_PATH or PATH, when an entry of it leads here
    entry: str | None = None
    fitting_copy: str | None = None  # one that this file hides, of the kernel module's version


class GraphicsSwitch(Record, frozen=True):
    """A laptop's setting that has the NVIDIA GPU off."""

    tool: Literal["prime-select", "system76-power", "envycontrol", "asus", "bbswitch"]
    file: str


class ClosedNode(Record, frozen=True):
    """A device file that this user can't open."""

    path: str
    group: str | None = None  # whose members can


class Kernel(Record, frozen=True):
    """The driver's side in Linux."""

    release: str | None = None
    removed: bool = False  # an update has deleted the running kernel's modules
    module_file: str | None = None  # where the loaded module's version was read
    open_module: bool | None = None
    uvm_loaded: bool | None = None
    modules_for: tuple[str, ...] | None = None  # the kernels that have NVIDIA's module; read only if it is not loaded
    blocked_by: str | None = None  # the file that blacklists the module
    switched_off: GraphicsSwitch | None = None
    closed_nodes: tuple[ClosedNode, ...] = ()
    secure_boot: str | None = None  # the file which shows that only signed modules load; None if none does
    runfile: bool = False  # the driver came from NVIDIA's .run installer


class Driver(Record, frozen=True):
    version: str | None = None
    cuda: str | None = None
    source: Literal["nvml", "cuda", "nvidia-smi", "registry", "described"] | None = None
    kernel_module: str | None = None  # on Windows, the version of the driver that runs the GPU in Device Manager
    nvml: ApiStatus = ApiStatus()
    cuda_api: ApiStatus = ApiStatus()
    cuda_devices: int | None = None
    cuda_file: DriverFile | None = None
    nvml_file: DriverFile | None = None

    @property
    def works(self) -> bool:
        """Return whether the driver runs. Its libraries report a CUDA version even without a kernel module."""
        return self.version is not None or self.cuda_api.state == "ok"


class HostCompiler(Record, frozen=True):
    path: str | None  # None means that there is none
    gcc: str | None = None  # its version, if it is gcc
    msvc: str | None = None  # its toolset, such as 14.38.33130, if it is Visual Studio's


class Toolkit(Record, frozen=True):
    nvcc: str | None  # None means that it has none
    version: str | None
    root: str = ""
    origin: Origin = "unknown"
    chosen_by: str | None = None  # what makes an extension build use it: a variable's name, or "default"
    newest_gcc: int | None = None  # the last major release that its nvcc accepts
    compiler: HostCompiler | None = None  # its own, used instead of the machine's
    msvc_range: tuple[int, int] | None = None  # the first and last _MSC_VER that its nvcc accepts


class CudaHome(Record, frozen=True):
    variable: str  # CUDA_HOME or CUDA_PATH
    value: str
    exists: bool


class CudnnCopy(Record, frozen=True):
    path: str
    version: str  # only the major, where the files tell no more
    origin: Origin = "unknown"


class OsRelease(Record, frozen=True):
    """The Linux distribution."""

    id: str
    name: str = ""
    like: tuple[str, ...] = ()
    version: str = ""
    codename: str = ""  # that of the Ubuntu or Debian release that it is built on
    immutable: bool = False


class Adapter(Record, frozen=True):
    """A graphics card that Windows has, or once had."""

    name: str
    pci: PciDevice  # its address is the device's instance path, and its driver the service's name in lower case
    present: bool | None = None
    problem: int | None = None  # Device Manager's code; 0 for none
    driver_version: str | None = None  # as NVIDIA writes it

    @property
    def has_nvidia_driver(self) -> bool:
        return self.pci.kernel_driver == "nvlddmkm"


class Windows(Record, frozen=True):
    adapters: tuple[Adapter, ...] = ()
    laptop: bool = False
    watchdog_seconds: int | None = 2  # how long the GPU may be busy before Windows resets it (TDR); None if it is off
    page_file_bytes: int | None = None  # the most that they can grow to; None if Windows decides, or it is unknown
    long_paths: bool = False
    has_visual_cpp: bool | None = None  # the runtime, in System32
    visual_cpp: str | None = None  # its version
    compilers: tuple[HostCompiler, ...] = ()  # every installed toolset, with the one that a build would take first


class Wsl(Record, frozen=True):
    version: Literal[1, 2] = 2
    distribution: str | None = None  # its name in Windows
    has_device: bool = False  # /dev/dxg, the way to the GPU
    library: str | None = None  # the libcuda.so.1 that Windows provides; None if it provides none
    linux_library: str | None = None  # that of a Linux driver installed inside, loaded or not
    packages: tuple[str, ...] = ()  # that driver's, by dpkg
    runfile: bool = False  # that driver came from NVIDIA's .run installer


class Xid(Record, frozen=True):
    """One kind of error that the driver has logged for one GPU since the computer started."""

    number: int | None  # Windows often leaves it out
    count: int
    seconds_ago: int  # of the latest
    address: str | None = None  # on the PCI bus
    uuid: str | None = None


class SystemLog(Record, frozen=True):
    """The kernel's log, or Windows' event log."""

    read: Literal["whole", "end", "nothing"]
    xids: tuple[Xid, ...] = ()


class Machine(Record, frozen=True):
    os: System
    gpus: tuple[Gpu, ...] = ()
    driver: Driver = Driver()
    display_devices: tuple[PciDevice, ...] | None = None
    toolkits: tuple[Toolkit, ...] = ()
    visible_devices: str | None = None  # CUDA_VISIBLE_DEVICES; None when it is not set
    in_container: bool = False
    processor: str = "x86_64"  # as `uname -m` has it
    glibc: str | None = None
    settings: tuple[Setting, ...] = ()  # what the user's shell start-up files set, or Windows' registry
    kernel: Kernel = Kernel()
    os_release: OsRelease | None = None
    container: Literal["docker", "podman", "kubernetes", "apptainer"] | None = None
    scheduler: str | None = None  # set inside a job
    cuda_home: CudaHome | None = None  # None when neither variable is set
    compiler: HostCompiler | None = None
    cudnn_copies: tuple[CudnnCopy, ...] = ()
    windows: Windows | None = None
    wsl: Wsl | None = None
    cluster: str | None = None  # the scheduler that takes jobs from here; looked for only where the driver lists no GPU
    system_log: SystemLog | None = None

    @property
    def usable_gpus(self) -> tuple[Gpu, ...]:
        """Return the GPUs that programs will see; all of them when none is visible, or that is unknown."""
        return tuple(gpu for gpu in self.gpus if not gpu.hidden) or self.gpus
