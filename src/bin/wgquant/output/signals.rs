//! The signals that ask the tool to stop.

/// Calls `stop`, on a thread of its own, with the exit code that a shell gives for the signal.
///
/// A signal that the tool was started to ignore, as by `nohup`, stays ignored.
#[cfg(unix)]
pub fn on_stop(stop: impl Fn(i32) + Send + 'static) {
    let heeded = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].into_iter().filter(|&n| !ignored(n));
    let mut signals = signal_hook::iterator::Signals::new(heeded).expect("these can be caught");
    std::thread::spawn(move || signals.forever().for_each(|signal| stop(128 + signal)));
}

#[cfg(unix)]
fn ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Calls `stop`, on a thread of its own, with the exit code for Ctrl-C.
#[cfg(windows)]
pub fn on_stop(stop: impl Fn(i32) + Send + 'static) {
    ctrlc::set_handler(move || stop(130)).expect("nothing else in the tool handles Ctrl-C");
}
