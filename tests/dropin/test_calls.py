"""Calls through cuda.bindings, and from C, reach the session."""

import signal
import sys

import pytest


def test_driver_and_runtime_share_one_simulated_process(shell):
    source = """
        from cuda.bindings import driver, runtime
        _, pointer = runtime.cudaMalloc(5)
        driver.cuMemcpyHtoD(pointer, b"hello", 5)
        copy = bytearray(5)
        runtime.cudaMemcpy(copy, pointer, 5, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost)
        print(copy.decode())
        print(runtime.cudaGetErrorName(runtime.cudaFree(pointer + 1)[0])[1].decode())
        _, properties = runtime.cudaGetDeviceProperties(0)
        print(properties.name.decode(), properties.major, properties.multiProcessorCount)
        print(runtime.cudaPointerGetAttributes(pointer)[1].type.name)
    """
    assert shell.lines(shell.python(source)) == [
        "hello",
        "cudaErrorInvalidValue",
        "NVIDIA H100 80GB HBM3 9 132",
        "cudaMemoryTypeDevice",
    ]


def test_the_runtime_has_the_clients_version_and_its_pure_helpers(shell):
    from cuda.bindings import runtime

    source = """
        from cuda.bindings import runtime
        kind = runtime.cudaChannelFormatKind.cudaChannelFormatKindFloat
        print(runtime.cudaRuntimeGetVersion()[1])
        print(runtime.cudaCreateChannelDesc(8, 16, 0, 0, kind)[1].y)
        print(runtime.make_cudaExtent(1, 2, 3).depth)
    """
    assert shell.lines(shell.python(source)) == [str(runtime.CUDART_VERSION), "16", "3"]


@pytest.mark.parametrize("per_thread", [False, True])
def test_the_choice_of_default_stream_reaches_the_session(shell, per_thread):
    source = """
        from cuda.bindings import driver, runtime
        from cudasim._dropin import session
        Session = type(session())
        c_function = Session.c_function
        def spy(self, name, *, per_thread_stream):
            if name.endswith("StreamQuery"):
                print(name, per_thread_stream)
            return c_function(self, name, per_thread_stream=per_thread_stream)
        Session.c_function = spy
        for _ in range(2):
            driver.cuStreamQuery(0)
            runtime.cudaStreamQuery(0)
    """
    result = shell.python(source, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=int(per_thread))
    assert shell.lines(result) == [f"cuStreamQuery {per_thread}", f"cudaStreamQuery {per_thread}"]


def test_get_proc_address_hands_out_the_exported_symbols(shell):
    source = """
        import ctypes
        from cuda.bindings import driver
        library = ctypes.CDLL("libcuda.so.1")
        for name, version, flags, symbol in [
            (b"cuCtxCreate", 11040, 0, "cuCtxCreate_v3"),
            (b"cuCtxCreate", 12090, 0, "cuCtxCreate_v4"),
            (b"cuMemcpyHtoD", 12090, 2, "cuMemcpyHtoD_v2_ptds"),
        ]:
            address = driver.cuGetProcAddress(name, version, flags)[1]
            print(address == ctypes.cast(library[symbol], ctypes.c_void_p).value)
    """
    assert shell.lines(shell.python(source)) == ["True"] * 3


def test_many_threads_may_make_the_first_calls_at_once(shell):
    source = """
        import ctypes, threading
        from concurrent.futures import ThreadPoolExecutor
        cuda, start = ctypes.CDLL("libcuda.so.1"), threading.Barrier(8)
        def work(_):
            made, current = ctypes.c_void_p(), ctypes.c_void_p()
            start.wait()
            assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(made), 0, 0) == 0
            start.wait()
            assert cuda.cuCtxGetCurrent(ctypes.byref(current)) == 0
            assert current.value == made.value
            return made.value
        print(len(set(ThreadPoolExecutor(8).map(work, range(8)))))
    """
    assert shell.lines(shell.python(source)) == ["8"]


FOREIGN_THREADS = """
    #include <pthread.h>
    int cuCtxGetCurrent(void **), cuCtxSetCurrent(void *);

    static void *keeps_context(void *context) {
        void *before = context, *after = 0;
        cuCtxGetCurrent(&before);
        cuCtxSetCurrent(context);
        cuCtxGetCurrent(&after);
        return (void *)(long)(before == 0 && after == context);
    }
    long run_thread(void *context) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, 0, keeps_context, context);
        pthread_join(thread, &result);
        return (long)result;
    }
    static void *calls_for_ever(void *context) {
        for (;;) cuCtxSetCurrent(context);
    }
    void leave_thread(void *context) {
        pthread_t thread;
        pthread_create(&thread, 0, calls_for_ever, context);
    }
"""


def test_a_foreign_thread_keeps_its_context_and_leaves_nothing_behind(shell):
    shell.compile("threads.so", FOREIGN_THREADS, "-shared", "-fPIC", "-l:libc.so.6")
    source = """
        import ctypes, sys
        from cuda.bindings import driver
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        threads = ctypes.CDLL("./threads.so")
        driver.cuInit(0)
        context = ctypes.c_void_p(int(driver.cuDevicePrimaryCtxRetain(0)[1]))

        def count_thread_states():
            api, count = ctypes.pythonapi, 0
            head, following = api.PyInterpreterState_ThreadHead, api.PyThreadState_Next
            head.restype = following.restype = api.PyInterpreterState_Main.restype = ctypes.c_void_p
            state = head(ctypes.c_void_p(api.PyInterpreterState_Main()))
            while state:
                count, state = count + 1, following(ctypes.c_void_p(state))
            return count

        before = count_thread_states()
        print(sum(threads.run_thread(context) for _ in range(50)), count_thread_states() - before)
        threads.leave_thread(context)
    """
    assert shell.lines(shell.python(source)) == ["50 0"]


def test_exit_handlers_and_finalisers_are_served_and_later_calls_refused(shell):
    last_words = """
        #include <stdio.h>
        int cuCtxSynchronize(void);
        __attribute__((destructor)) void end(void) { printf("C %d\\n", cuCtxSynchronize()); }
    """
    shell.compile("late.so", last_words, "-shared", "-fPIC")
    source = """
        import atexit, ctypes, os
        from cuda.bindings import driver, runtime
        atexit.register(lambda: print("atexit", int(runtime.cudaMalloc(1)[0]), flush=True))
        class Buffer:
            def __init__(self):
                self.pointer = runtime.cudaMalloc(1)[1]
            def __del__(self):
                os.write(1, b"finaliser %d\\n" % driver.cuMemFree(self.pointer))
        buffer = Buffer()
        driver.cuInit(0)
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        ctypes.CDLL("./late.so")
    """
    assert shell.lines(shell.python(source)) == ["atexit 0", "finaliser 0", "C 4"]


def test_any_call_may_first_be_made_by_a_finaliser(shell):
    source = """
        import os
        from cuda.bindings import driver
        from cudasim._api import entry_points, supported
        class Last:
            def __del__(self, names=supported(), template=entry_points.template, write=os.write):
                for name in names:
                    template(name, True, True, True)
                write(1, b"done")
        last = Last()
        driver.cuInit(0)
    """
    assert shell.lines(shell.python(source)) == ["done"]


def test_a_daemon_thread_in_the_driver_does_not_hold_up_the_exit(shell):
    source = """
        import threading
        from cuda.bindings import runtime
        busy = threading.Event()
        def churn():
            while True:
                runtime.cudaFree(runtime.cudaMalloc(1)[1] or 0)
                busy.set()
        for _ in range(3):
            threading.Thread(target=churn, daemon=True).start()
        busy.wait()
        class Late:
            def __del__(self, synchronize=runtime.cudaDeviceSynchronize):
                synchronize()
        runtime.late = Late()
        print("done")
    """
    assert shell.lines(shell.python(source)) == ["done"]


@pytest.mark.parametrize(
    ("name", "status"), [("SIGINT", -signal.SIGINT), ("SIGTERM", 3), ("SIGALRM", 4)]
)
def test_a_signal_while_the_model_is_being_imported_is_not_lost(shell, name, status):
    source = f"""
        import signal, sys, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        sys.excepthook = lambda kind, *_: kind is ZeroDivisionError and sys.exit(4)
        from cuda.bindings import driver
        from cudasim._dropin.import_hook import after_import
        once = iter([signal.{name}])
        after_import("cudasim._abi", lambda _: [signal.raise_signal(each) for each in once])
        driver.cuInit(0)
        time.sleep(200)
    """
    result = shell.python(source)
    assert result.returncode == status
    assert "Exception ignored" not in result.stderr


def test_a_signal_just_before_a_calls_first_use_is_not_lost(shell):
    source = """
        import ctypes, functools, operator, signal, time
        cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        cuda.cuInit(0)
        # No bytecode runs between the two, so Python first sees the signal where the call is bound.
        calls = [functools.partial(libc["raise"], signal.SIGALRM), cuda.cuProfilerStop]
        try:
            list(map(operator.call, calls))
            time.sleep(20)
        except ZeroDivisionError:
            print("raised")
    """
    assert shell.python(source).stdout == "raised\n"


def test_a_session_that_cannot_start_says_why_once(shell):
    source = "import ctypes; print([ctypes.CDLL('libcuda.so.1').cuInit(0) for _ in range(2)])"
    result = shell.run("env", "CUDASIM_PROFILE=no-such-gpu", sys.executable, "-c", source)
    assert (result.returncode, result.stdout) == (0, "[100, 100]\n")
    assert "no-such-gpu" in shell.message(result)
