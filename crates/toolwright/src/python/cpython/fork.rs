//! One fork of the parent, from the request for it until it is a worker.

use std::io::{self, BufRead, BufReader, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use async_trait::async_trait;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::python::files::Library;
use crate::python::protocol::FromWorker;
use crate::python::worker::{Process, START_TIME, Worker};

const MAX_GREETING_BYTES: u64 = 4_000;

/// It belongs to no runtime yet, so it can wait as a spare for a script on any.
pub(super) struct Fork {
    pipe: UnixStream,
    /// The parent holds the other end, and kills the fork when this one closes.
    lifeline: UnixStream,
}

impl Fork {
    /// Asks the parent to fork, and does not wait for it.
    pub(super) fn request(control: &UnixStream) -> io::Result<Self> {
        let (pipe, its_pipe) = UnixStream::pair()?;
        let (lifeline, its_lifeline) = UnixStream::pair()?;
        let descriptors = [its_pipe.as_fd(), its_lifeline.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(control, &[IoSlice::new(b"f")], &mut attached, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?;
        Ok(Self { pipe, lifeline })
    }

    pub(super) fn is_alive(&self) -> bool {
        is_connected(&self.pipe)
    }

    /// Blocks until the fork has said whether it is confined, and ends it.
    pub(super) fn self_test(self) -> Result<(), String> {
        self.pipe.set_read_timeout(Some(START_TIME)).map_err(|error| error.to_string())?;
        let lines = BufReader::new((&self.pipe).take(MAX_GREETING_BYTES)).lines().map_while(Result::ok);
        for line in lines {
            if let Ok(FromWorker::Confined(outcome)) = serde_json::from_str(&line) {
                return outcome;
            }
        }
        Err("it gave no answer".into())
    }

    /// `parent` is kept for as long as the worker is. No worker is given out before it has passed the self-test.
    pub(super) async fn into_worker(self, library: Arc<Library>, parent: Arc<dyn Send + Sync>) -> io::Result<Worker> {
        self.pipe.set_nonblocking(true)?;
        let (input, output) = tokio::net::UnixStream::from_std(self.pipe)?.into_split();
        let mut worker = Worker::new(input, output, Forked { lifeline: self.lifeline, library, _parent: parent });
        worker.greeting().await?.map_err(|cause| io::Error::other(format!("it is not confined: {cause}")))?;
        Ok(worker)
    }
}

/// Whether the other end of a socket is still open.
pub(super) fn is_connected(socket: &UnixStream) -> bool {
    // With nothing asked for, only a hang-up or an error is reported.
    poll(&mut [PollFd::new(socket, PollFlags::empty())], Some(&Timespec::default())) != Ok(1)
}

struct Forked {
    lifeline: UnixStream,
    library: Arc<Library>,
    _parent: Arc<dyn Send + Sync>,
}

#[async_trait]
impl Process for Forked {
    /// Any byte on the lifeline asks the parent to end the fork and to say how it ended.
    async fn exit_status(&mut self) -> Option<ExitStatus> {
        self.lifeline.set_nonblocking(true).ok()?;
        let mut lifeline = tokio::net::UnixStream::from_std(self.lifeline.try_clone().ok()?).ok()?;
        lifeline.write_u8(0).await.ok()?;
        lifeline.read_i32_le().await.ok().map(ExitStatus::from_raw)
    }

    fn library(&self) -> Option<Arc<Library>> {
        Some(self.library.clone())
    }
}
