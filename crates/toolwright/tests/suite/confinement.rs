//! What a script on CPython cannot do, even with machine code. Every target is the test's own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use toolwright::prelude::*;
use toolwright::python::{Access, Engine, Executor};

use crate::engines::{cpython, python_program};
use crate::python::{error, logging, on, value};
use crate::support::*;

/// Defines `refused`, which says whether a call into the C library failed with EPERM.
const LIBC: &str = "import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
def refused(name, *args):
    ctypes.set_errno(0)
    return getattr(libc, name)(*args) in (-1, errno.EPERM) and ctypes.get_errno() == errno.EPERM
";

fn plain() -> Executor {
    logging(&cpython(), &Log::default())
}

/// A virtual environment of the Python under test, with these files among its packages. Also gives its program.
fn environment(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new(python_program())
            .args(["-m", "venv", "--without-pip"])
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let library = std::fs::read_dir(folder.path().join("lib")).unwrap().next().unwrap().unwrap().path();
    for (name, text) in files {
        std::fs::write(library.join("site-packages").join(name), text).unwrap();
    }
    let program = folder.path().join("bin/python");
    (folder, program)
}

fn process_file(id: &Value, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/{name}")).unwrap_or_default()
}

fn parent_of(id: &Value) -> Value {
    let status = process_file(id, "status");
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse::<u32>().unwrap().into()
}

fn has_ended(id: &Value) -> bool {
    !Path::new(&format!("/proc/{id}")).exists()
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn the_kernel_refuses_paths_sockets_processes_signals_tracing_and_higher_limits() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("private");
    std::fs::write(&file, "private").unwrap();
    let mut bystander = Command::new("sleep").arg("60").spawn().unwrap();
    let code = format!(
        "{LIBC}path, other, buffer = {file:?}.encode(), {}, ctypes.create_string_buffer(512)
io_uring_setup, pidfd_open, clone3, hwpoison = 425, 434, 435, 100
attempts = [
    ('open', path, 0), ('open', path + b'.new', 0o101, 0o600), ('access', path, 0), ('unlink', path), ('truncate', path, 0),
    ('socket', 1, 1, 0), ('socket', 2, 1, 0), ('socketpair', 1, 1, 0, buffer), ('dup', 3), ('ioctl', 3, 0, 0),
    ('fork',), ('syscall', clone3, 0, 0), ('execv', b'/bin/true', None), ('unshare', 0),
    ('kill', other, 9), ('syscall', pidfd_open, other, 0), ('ptrace', 16, other, 0, 0),
    ('process_vm_readv', other, 0, 0, 0, 0, 0), ('syscall', io_uring_setup, 1, buffer),
    ('setrlimit', 9, buffer), ('prctl', 1, 0, 0, 0, 0), ('madvise', 0, 0, hwpoison),
]
[str(attempt) for attempt in attempts if not refused(*attempt)]",
        bystander.id()
    );
    assert_eq!(value(&plain(), &code).await, json!([]));
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "private");
}

#[cfg(target_arch = "x86_64")]
#[tokio::test]
#[ignore = "needs CPython"]
async fn a_call_of_another_architecture_is_not_made() {
    let python = plain();
    let x32_getpid = format!("{LIBC}refused('syscall', 0x40000000 + 39)");
    assert_eq!(value(&python, &x32_getpid).await, true);
    // `mov eax, 20; int 0x80; ret` is `getpid` on i386.
    let i386_getpid = "import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7)
page.write(bytes.fromhex('b814000000cd80c3'))
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()";
    assert!(error(&python, i386_getpid).await.contains("worker ended before the script did (signal"));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_worker_has_one_descriptor_and_no_environment_and_ends_with_its_executor() {
    let mut repl = on(&cpython(), &ToolRegistry::new()).build_repl().unwrap();
    // Python 3.15 empties the list by removing it.
    let first_variable = "environ[0] if (environ := ctypes.POINTER(ctypes.c_char_p).in_dll(libc, 'environ')) else None";
    let code = format!("{LIBC}import os\n[os.getpid(), {first_variable}]");
    let found = repl.run(&ctx(), &code).await.unwrap().value().clone();
    let (worker, parent) = (&found[0], parent_of(&found[0]));
    assert_eq!(found[1], Value::Null);
    assert_eq!(std::fs::read_dir(format!("/proc/{worker}/fd")).unwrap().count(), 1);
    assert!(process_file(worker, "status").contains("NoNewPrivs:\t1"));

    // A fork has a copy of its parent's memory, so the parent must have nothing of the host's either.
    assert!(!process_file(&parent, "environ").contains("PATH="));
    assert_eq!(std::fs::read_link(format!("/proc/{parent}/cwd")).unwrap(), Path::new("/"));

    drop(repl);
    eventually(|| has_ended(worker) && has_ended(&parent)).await;
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn each_script_has_a_fork_of_its_own_and_a_dead_parent_is_replaced() {
    let parent = std::sync::Arc::new(std::sync::OnceLock::new());
    let noted = parent.clone();
    let python = on(&cpython(), &ToolRegistry::new()).function_fn("note_parent", "", move |args, _| {
        std::future::ready(Ok(noted.get_or_init(|| parent_of(&args[0])).clone()))
    });
    let python = python.build_one_shot().unwrap();
    let worker = value(&python, "import math, os\nmath.left = 1\nnote_parent(os.getpid())\nos.getpid()").await;
    eventually(|| has_ended(&worker)).await;
    assert_eq!(value(&python, "import math\nhasattr(math, 'left')").await, false);

    let parent = parent.get().unwrap();
    assert!(Command::new("sh").args(["-c", "kill -9 $0", &parent.to_string()]).status().unwrap().success());
    eventually(|| process_file(parent, "status").contains("zombie")).await;
    assert_eq!(value(&python, "1 + 1").await, 2);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn only_source_in_the_library_folders_is_served() {
    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join("settings.py"), "PASSWORD = 'hunter2'").unwrap();
    let files =
        [("public.py", "ANSWER = 42"), ("token.txt", "hunter2"), ("project.pth", project.path().to_str().unwrap())];
    let (_folder, program) = environment(&files);
    let python = logging(&Engine::cpython_at(program), &Log::default());
    assert_eq!(value(&python, "import public\npublic.ANSWER").await, 42);

    let settings = project.path().join("settings.py");
    for code in [
        "import settings".to_owned(),
        "import public\nopen(public.__file__.replace('public.py', 'token.txt')).read()".to_owned(),
        "import public\nopen(public.__file__, 'w')".to_owned(),
        format!(
            "from _toolwright.link import link\nlink.request({{'Library': [{settings:?}, {{'Read': {{'is_binary': False}}}}]}})"
        ),
    ] {
        let message = error(&python, &code).await;
        assert!(message.contains("PermissionError") || message.contains("ModuleNotFoundError"), "{message}");
    }
}

#[test]
#[ignore = "needs CPython"]
fn a_python_that_scripts_could_change_is_not_started() {
    let (folder, program) = environment(&[]);
    let build = |program: &Path, mounted: &Path, access| {
        on(&Engine::cpython_at(program), &ToolRegistry::new()).allow_path("/project", mounted, access).build_one_shot()
    };
    assert!(build(&program, folder.path(), Access::ReadOnly).is_ok());

    let (wrapper, mark) = (folder.path().join("wrapper"), folder.path().join("mark"));
    std::fs::write(&wrapper, format!("#!/bin/sh\n: > {mark:?}\nexec {:?} \"$@\"", python_program())).unwrap();
    std::fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    for (program, mounted) in
        [(&program, folder.path()), (&program, &folder.path().join("lib")), (&wrapper, folder.path())]
    {
        assert!(
            build(program, mounted, Access::ReadWrite).unwrap_err().to_string().contains("scripts may write where")
        );
    }
    assert!(!mark.exists());
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn limits_hold_against_a_script_that_switches_the_workers_checks_off() {
    let log = Log::default();
    let registry = ToolRegistry::new();
    log.tool(&registry, "act", Tier::Act);
    let limited = on(&cpython(), &registry).timeout(Duration::from_secs(1)).max_memory_bytes(64 << 20);
    let python = limited.max_output_bytes(100).max_value_bytes(1_000).max_value_depth(3).build_one_shot().unwrap();
    let unchecked = "import os, signal, sys
from _toolwright import calls, output
signal.signal(signal.SIGPROF, signal.SIG_IGN)
output.Sink.room = calls.calls.converter.max_bytes = calls.calls.converter.max_depth = 10**9
";
    for (code, cause) in [
        ("while True: pass", "time limit"),
        ("while True: os.listdir(sys.path[0])", "time limit"),
        ("try: b'x' * 2**27\nexcept MemoryError: b'x' * 2**27", "memory limit"),
        ("print('x' * 101)", "output limit"),
        ("act('x' * 1001)", "not valid"),
        ("act([[[[[1]]]]])", "not valid"),
        ("'x' * 1001", "not valid"),
    ] {
        let failed = python.run(&ctx(), &format!("{unchecked}{code}")).await.unwrap_err();
        assert!(failed.to_string().contains(cause) && failed.stdout().len() <= 100, "{code}\n{failed}");
    }
    assert!(log.entries().is_empty());
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn nonsense_on_the_pipe_ends_the_worker_and_a_forged_call_takes_the_pipeline() {
    let log = Log::default();
    let python = logging(&cpython(), &log);
    let forged = |message: &str| {
        format!(
            "import json, posix\npay = dict(name='pay', args=[1], kwargs={{}})\nact = dict(pay, name='act')\nposix.write(3, ({message} + '\\n').encode())\nposix.read(3, 1000).decode()"
        )
    };
    for message in [
        "'nonsense'",
        "json.dumps({'Ready': '1'})",
        "json.dumps({'Wait': []})",
        "json.dumps({'WaitAtMost': -1})",
        "json.dumps({'Wait': [[7, act], [7, act]]})",
        "json.dumps({'Awaited': [7, act]}) + '\\n' + json.dumps({'Call': act})",
        "'{\"Ended\": {\"outcome\": {\"Ok\": ' + '[' * 10**5",
    ] {
        assert!(error(&python, &forged(message)).await.contains("not valid"), "{message}");
    }
    let endless_line = "import posix\nwhile True: posix.write(3, b'x' * 2**16)";
    assert!(error(&python, endless_line).await.contains("memory limit"));

    let answer = value(&python, &forged("json.dumps({'Call': pay})")).await;
    assert!(answer.as_str().unwrap().contains("needs approval"), "{answer}");
    assert!(log.entries().is_empty());
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_cpython_whose_self_test_fails_runs_nothing() {
    // As under an emulator that pretends to install the filter.
    let pretends = "import sys
confine = sys.modules['_toolwright.confine']
real = confine.prctl
confine.prctl = lambda option, *args: 0 if option == confine.PR_SET_SECCOMP else real(option, *args)";
    let (_folder, program) = environment(&[("pretends.py", pretends), ("pretends.pth", "import pretends")]);
    let engine = Engine::cpython_at(program);
    let message = on(&engine, &ToolRegistry::new()).build_one_shot().unwrap_err().to_string();
    assert!(message.contains("failed its self-test: the system-call filter did not stop it"), "{message}");

    let fallen_back = logging(&engine.or_monty(), &Log::default());
    assert!(error(&fallen_back, "import ctypes").await.contains("ModuleNotFoundError"));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_later_fork_whose_self_test_fails_runs_nothing() {
    let fails_later = "import os, sys
confine, forks = sys.modules['_toolwright.confine'], []
os.register_at_fork(before=lambda: forks.append(1))
real = confine.prctl
confine.prctl = lambda option, *args: 0 if option == confine.PR_SET_SECCOMP and len(forks) > 1 else real(option, *args)";
    let (_folder, program) = environment(&[("fails_later.py", fails_later), ("fails_later.pth", "import fails_later")]);
    let log = Log::default();
    let message = error(&logging(&Engine::cpython_at(program), &log), "act(1)").await;
    assert!(message.contains("it is not confined: the system-call filter did not stop it"), "{message}");
    assert!(log.entries().is_empty());
}

#[tokio::test]
#[ignore = "needs CPython, and a kernel with Landlock"]
async fn landlock_is_a_second_wall() {
    // This switches the filter and its self-test off, which leaves Landlock alone.
    let no_filter = "import sys
confine = sys.modules['_toolwright.confine']
real = confine.prctl
confine.prctl = lambda option, *args: 0 if option == confine.PR_SET_SECCOMP else real(option, *args)
confine.must_be_refused = lambda *args: None";
    let (folder, program) = environment(&[("no_filter.py", no_filter), ("no_filter.pth", "import no_filter")]);
    let code = format!("import posix\nposix.open({:?}, 0)", folder.path().join("pyvenv.cfg"));
    assert!(error(&logging(&Engine::cpython_at(program), &Log::default()), &code).await.contains("[Errno 13]"));
}
