"""The catalogue of finding codes: what each means, and what follows from it. docs/findings.md is made from it."""

from typing import Literal

from gpuenv_gui.model.record import Record


class Code(Record, frozen=True):
    meaning: str  # a sentence for each case, which is an error unless it says otherwise
    # What follows from it. A check sees every fault that there is, so it passes over those that a bigger change makes
    # moot. A log shows only symptoms, so there a cause explains the messages that it leads to.
    explains: tuple[str, ...] = ()  # in both
    explains_in_check: tuple[str, ...] = ()
    explains_in_log: tuple[str, ...] = ()
    explains_in_its_components: tuple[str, ...] = ()  # in a check, where it names the CUDA components at fault
    explains_if_reinstalled: tuple[str, ...] = ()  # in a check, where it names framework packages to install again
    outranks_in_log: tuple[str, ...] = ()  # when it is certain, however strong the signs of those are
    # A check finds it wherever it is so: on any machine, or if the framework is installed.
    always_found_in: Literal["machine", "framework"] | None = None
    is_version_clash: Literal["always", "sometimes"] | None = None  # CUDA releases that don't go together
    is_fine_on_cpu: bool = False  # no fault to someone who never meant to use a GPU
    comes_from: tuple[str, ...] = ()  # what to compare in two reports, beside its link and its components


_MISSING_LIBRARY = ("cuda-library-missing", "cudnn-missing")
_UNFIT_FILE = ("cuda-library-conflict", "cudnn-version-mismatch", "compiler-tools-missing")
_FILE_FAULT = (*_MISSING_LIBRARY, *_UNFIT_FILE)
_NO_GPU_FOUND = ("driver-missing", "driver-not-ready", "gpu-hidden", "no-nvidia-gpu", "driver-too-old")

CODES = {
    "application-bug": Code(
        "Note: the system's log has an Xid error that a program caused. A bad index or shape, data on the wrong "
        "device, or a fork after CUDA has started."
    ),
    "compiler-tools-missing": Code(
        "ptxas or libdevice is not found; a warning if the ptxas found does not fit the driver or GPU, or if CuPy "
        "lacks CUDA's headers. nvcc is not found: a note or a warning, as for `toolkit-mismatch`.",
        is_version_clash="sometimes",
    ),
    "cpu-only-build": Code(
        "The framework was built without CUDA, or JAX has no CUDA plugin; a note for one that another package pulled "
        "in beside a CUDA framework. Another GPU package was built without CUDA.",
        explains_in_log=("package-conflict", *_MISSING_LIBRARY),
        always_found_in="framework",
        is_fine_on_cpu=True,
    ),
    "cuda-library-conflict": Code(
        "A library needs a newer nvJitLink, cuBLAS, cuSPARSE or NCCL than the one loaded, or is not of a release that "
        "the framework accepts. A GPU package calls a function that the loaded CUDA library lacks.",
        always_found_in="framework",
        is_version_clash="always",
    ),
    "cuda-library-missing": Code(
        "A CUDA library is not found (a warning for ONNX Runtime where the program can preload it, and a note where "
        "it uses PyTorch's on Windows).",
        always_found_in="framework",
        is_version_clash="sometimes",
    ),
    "cuda-versions-explained": Code("Note: the three CUDA numbers differ, and that is fine."),
    "cudnn-missing": Code("cuDNN, or a part of it, is not found.", always_found_in="framework"),
    "cudnn-version-mismatch": Code(
        "The cuDNN that is loaded is too old, of another major release, made for another CUDA, or has parts that are "
        "older than its main file (a warning for Paddle if only its minor release is too old).",
        explains_in_log=_MISSING_LIBRARY,
        always_found_in="framework",
    ),
    "driver-library-mismatch": Code(
        "The kernel module and the driver's libraries differ: an update without a restart, a leftover, or cuda-compat "
        "on a card that it does not serve.",
        explains_in_log=_NO_GPU_FOUND,
        always_found_in="machine",
        is_version_clash="always",
        comes_from=("libcuda",),
    ),
    "driver-missing": Code(
        "Windows runs the GPU with its basic display driver, or with none. The loaded kernel module is of a kind that "
        "does not run this card; a note for a second card that is not run. The driver, or its CUDA part, is not "
        "installed or not loaded: nouveau, Secure Boot, a blacklist, or no module for this kernel. Windows lends WSL "
        "no CUDA library: its driver is missing or too old.",
        explains_in_log=_NO_GPU_FOUND,
        always_found_in="machine",
    ),
    "driver-not-ready": Code(
        "Device Manager shows another error code for the GPU. The driver is loaded but CUDA can't start, as without "
        "nvidia_uvm or the fabric manager. The user may not open the GPU's device files. The GPU is in MIG mode and "
        "has no part to give. WSL has no /dev/dxg, or does not search /usr/lib/wsl/lib. The driver crashes, or hangs "
        "as it starts.",
        always_found_in="machine",
    ),
    "driver-too-old": Code(
        "The driver's branch is older than the card; a warning for a second card. The driver is older than the "
        "framework's CUDA needs, or than the PTX that is its only code for this GPU.",
        explains_in_check=("compiler-tools-missing",),
        explains_in_log=_NO_GPU_FOUND,
        always_found_in="framework",
        is_version_clash="always",
        comes_from=("framework",),
    ),
    "environment-mismatch": Code(
        "Warning: a copy of the framework outside the environment hides the environment's own. Note: the libraries "
        "are found only through a start-up file, which an IDE may not run."
    ),
    "framework-bug": Code(
        "Note: this release does not search all the folders of its own wheels. A known defect of that release."
    ),
    "gpu-disabled": Code(
        "The GPU is disabled in Device Manager or the firmware (codes 22, 29), was stopped (43), or is gone from a "
        "laptop, as in eco mode. Note: Windows has a second card switched off. A laptop's graphics switch, or the "
        "compute mode Prohibited.",
        explains_in_log=_NO_GPU_FOUND,
        always_found_in="machine",
    ),
    "gpu-hidden": Code(
        "The job was given no GPU. CUDA_VISIBLE_DEVICES, a container or vfio-pci hides the GPU. Activating the "
        "environment sets CUDA_VISIBLE_DEVICES to no GPU.",
        explains_in_log=_NO_GPU_FOUND,
        comes_from=("gpu",),
    ),
    "gpu-too-new": Code(
        "The build has no code for this GPU; a warning if it has PTX that is not known to fail, or if another GPU "
        "works.",
        explains_in_check=(*_FILE_FAULT, "driver-too-old"),
        always_found_in="framework",
        is_version_clash="always",
        comes_from=("gpu",),
    ),
    "gpu-too-old": Code(
        "The driver's branch has dropped the card; a warning for a second card. The build has dropped this GPU. The "
        "cuDNN that is loaded has dropped this GPU; a warning if another GPU works.",
        explains=("driver-too-old",),
        explains_in_check=_FILE_FAULT,
        outranks_in_log=("driver-too-old",),
        always_found_in="framework",
        is_version_clash="always",
        comes_from=("gpu",),
    ),
    "hardware-fault": Code(
        "The driver reports a lost GPU or a power fault; a warning for uncorrected memory errors. The system's log "
        "has an Xid error of the hardware: a warning if CUDA still starts, and then a note after a week. A wrong or "
        "missing answer, a hang, or too much heat.",
        explains_in_log=_NO_GPU_FOUND,
    ),
    "harmless-message": Code("Note: alarming output that needs nothing."),
    "hook-bypassed": Code(
        "Warning: a package that is imported before the framework can load an unfit copy in place of the start-up "
        "hook's."
    ),
    "hook-outdated": Code(
        "A start-up hook is damaged, or has stepped aside because its files have changed (a note if nothing needs "
        "it); a warning if it can't step aside, and loads files that no longer fit.",
        explains_in_its_components=_FILE_FAULT,
    ),
    "host-compiler-unsupported": Code(
        "gcc or Visual Studio's compiler is missing, or does not suit nvcc: a note or a warning, as for "
        "`toolkit-mismatch`."
    ),
    "import-failed": Code(
        "Warning: a package that `fix` imported does not load, and the check does not tell why; an error for a "
        "framework."
    ),
    "install-damaged": Code(
        "A file of the framework is missing or cut short, or a repair was interrupted. A library that would be loaded "
        "is cut short. One of NVIDIA's wheels has lost files (a warning if they are opened only later).",
        explains_in_its_components=_FILE_FAULT,
    ),
    "no-framework-checked": Code("Note: none of the environments that were examined has a framework."),
    "no-nvidia-gpu": Code(
        "The machine has no NVIDIA GPU.",
        explains=(*_MISSING_LIBRARY, "cpu-only-build", "platform-unsupported"),
        explains_in_check=_UNFIT_FILE,
        explains_in_log=_NO_GPU_FOUND,
        always_found_in="machine",
    ),
    "not-checked": Code(
        "Warning: this is a cluster's login node, which has no GPU to examine. A folder does not answer, as on a dead "
        "network mount. The driver hung or crashed when it was asked. The GPU's capability, or the build's list of "
        "GPUs, is unknown. A Python does not answer, a package's record can't be read, or a framework can't be "
        "followed. cuDNN's version could not be read. A library is missing, and a line of a start-up file that could "
        "supply it was not understood. Note: the system's log could not be read, or has an error whose cause it does "
        "not tell; a project's lock could not be read. A failure that is not recognised, or other "
        "libraries than the check expected."
    ),
    "out-of-memory": Code(
        "Warning: every visible GPU has under 300 MiB and under 5% free. Warning: the page file is switched off, or "
        "limited to under 2 GiB. The GPU, the computer or Windows' page file is full, also when cuDNN or cuBLAS is "
        "blamed."
    ),
    "package-conflict": Code(
        "Two variants of a framework own the same files; NumPy or another package is a release that breaks it; "
        "torchvision, torchaudio or JAX's plugin was made for another release or another CUDA. A wheel for another "
        "CUDA (`-cu12` beside `-cu13`) has overwritten the one that is needed; a note if its files serve as well. "
        "A GPU package imports functions or libraries that the installed PyTorch lacks, or PyTorch is absent; a "
        "warning if only its declared requirement on a GPU package is unmet.",
        explains_in_log=("cpu-only-build", *_MISSING_LIBRARY),
        explains_in_its_components=_FILE_FAULT,
        explains_if_reinstalled=("cpu-only-build", "install-damaged"),
        comes_from=("companion",),
    ),
    "package-not-installed": Code(
        "A set-up could not fetch or build an add-on, and has made the environment without it."
    ),
    "platform-unsupported": Code(
        "The operating system has no CUDA. TensorFlow after 2.10, and JAX, have no GPU support on native Windows. WSL "
        "1, which has no GPU.",
        explains_in_log=("cpu-only-build", *_MISSING_LIBRARY),
        always_found_in="framework",
        is_fine_on_cpu=True,
        comes_from=("system",),
    ),
    "python-unsupported": Code(
        "The installed build was compiled for another Python, or Python is a 32-bit program.",
        explains_in_check=(*_FILE_FAULT, "install-damaged"),
        comes_from=("python",),
    ),
    "search-incomplete": Code("Note: a limit cut the search for environments short."),
    "stub-driver-loaded": Code(
        "The toolkit's stub is loaded instead of the driver. A Linux driver is installed inside WSL; a warning while "
        "CUDA still starts.",
        explains_in_log=_NO_GPU_FOUND,
        comes_from=("libcuda",),
    ),
    "sync-reverts": Code(
        "Warning: the GPU works, and the next sync or run of the project's uv or Poetry would undo that. The lock has "
        "a CPU build, another variant or an unfit release, or lacks a package that is in use."
    ),
    "system-dependency-missing": Code(
        "A library such as libz or libgomp is not found, or libstdc++ or glibc is too old; on Windows, zlibwapi.dll "
        "or the Visual C++ runtime is missing, or the runtime that is loaded is too old. A GPU package links to "
        "another library that is not found, such as FFmpeg's or TensorRT's.",
        comes_from=("system",),
    ),
    "toolkit-mismatch": Code(
        "nvcc is of another CUDA than PyTorch: a note, or a warning beside DeepSpeed or FlashInfer, which compile as "
        "they run.",
        is_version_clash="always",
    ),
    "watchdog-timeout": Code(
        "Warning: Windows' TdrDelay is set below its default of 2 seconds. A GPU that drives a screen was reset "
        "during a long kernel."
    ),
}
