from gpuenv_gui.model.snapshot import Framework, Library
from gpuenv_gui.plan.neighbours import own_wheels


def test_another_cudas_wheel_is_not_kept_for_a_library_of_the_same_name():
    libraries = (
        Library("libcusparse.so.12", "cusparse", owner="nvidia-cusparse"),
        Library("libcublas.so.12", "cublas", owner="nvidia-cublas-cu12"),
    )
    cupy = Framework("cupy", "14.2.0", "cupy-cuda12x", "", True, "12.9", libraries=libraries)
    assert own_wheels(cupy) == {"nvidia-cublas-cu12"}
