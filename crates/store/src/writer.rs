//! The one task that writes for a process, committing all that has queued up in one transaction.

use std::sync::Arc;

use sqlx::{AnyConnection, AnyPool, Connection};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Error, Result,
    ledger::Entry,
    locks::{Guard, Locks, Name},
    sql::Statement,
    sqlite,
    transaction::Transaction,
};

/// Bounds how long other processes wait for the write lock.
const MAX_GROUP: usize = 256;

/// Changes that are stored together or not at all.
#[derive(Default)]
pub(crate) struct Write {
    pub statements: Vec<Statement>,
    pub entries: Vec<Entry>,
    /// Keeps `gc` off the blobs that this write refers to, even if its caller has gone.
    pub keep_blobs: Option<Arc<Guard>>,
}

struct Job {
    write: Write,
    done: oneshot::Sender<Result<()>>,
}

enum Message {
    Job(Job),
    /// The sender is dropped once the connection is closed.
    Close(oneshot::Sender<()>),
}

/// The queue needs no bound, because each caller waits for one write before it sends another.
#[derive(Clone)]
pub(crate) struct Writer(mpsc::UnboundedSender<Message>);

/// The result of a write that goes ahead whether or not anyone waits for it.
pub(crate) struct Receipt(oneshot::Receiver<Result<()>>);

impl Receipt {
    /// Can be cancelled and called again.
    pub async fn wait(&mut self) -> Result<()> {
        (&mut self.0).await.unwrap_or(Err(Error::Closed))
    }
}

impl Writer {
    pub fn start(pool: AnyPool, locks: Arc<Locks>) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(Worker { pool, locks, connection: None }.serve(queue));
        Self(sender)
    }

    pub fn submit(&self, write: Write) -> Receipt {
        let (done, receipt) = oneshot::channel();
        let _ = self.0.send(Message::Job(Job { write, done }));
        Receipt(receipt)
    }

    pub async fn write(&self, write: Write) -> Result<()> {
        self.submit(write).wait().await
    }

    /// Waits for all that was submitted earlier.
    pub async fn settle(&self) -> Result<()> {
        self.write(Write::default()).await
    }

    pub async fn close(&self) {
        let (closing, closed) = oneshot::channel();
        let _ = self.0.send(Message::Close(closing));
        let _ = closed.await;
    }
}

struct Worker {
    pool: AnyPool,
    locks: Arc<Locks>,
    /// Opened by the first write, so that a command which only reads starts sooner.
    connection: Option<AnyConnection>,
}

impl Worker {
    async fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Message>) {
        let (mut messages, mut closing) = (Vec::new(), Vec::new());
        while queue.recv_many(&mut messages, MAX_GROUP).await > 0 {
            let mut jobs = Vec::new();
            for message in messages.drain(..) {
                match message {
                    Message::Job(job) => jobs.push(job),
                    Message::Close(waiting) => {
                        closing.push(waiting);
                        queue.close();
                    }
                }
            }
            self.finish(jobs).await;
        }
        if let Some(connection) = self.connection {
            let _ = connection.close().await;
        }
    }

    async fn finish(&mut self, jobs: Vec<Job>) {
        let writes = jobs.iter().map(|job| &job.write).filter(|write| !write.statements.is_empty());
        let together = self.commit(&writes.collect::<Vec<_>>()).await;
        let shared = jobs.len() == 1 || matches!(together, Ok(()) | Err(Error::Locked));
        for Job { write, done } in jobs {
            let result = if write.statements.is_empty() {
                Ok(())
            } else if shared {
                together.clone()
            } else {
                // One of the group failed. Alone, each gets its own answer.
                self.commit(&[&write]).await
            };
            drop(write.keep_blobs);
            let _ = done.send(result);
        }
    }

    /// Outwaits `gc`, `delete_run` and `merge` however long they take, but no other holder of the lock.
    async fn commit(&mut self, writes: &[&Write]) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => self.connection.insert(sqlite::connect_for_writing(&self.pool).await?),
        };
        let mut excused = true;
        loop {
            let Err(error) = attempt(connection, writes).await else { return Ok(()) };
            // This fails only where the database has rolled back by itself.
            let _ = Statement::plain("ROLLBACK").run(connection).await;
            let was_excused = std::mem::replace(&mut excused, self.locks.is_held(Name::Upkeep)?);
            if error != Error::Locked || !(excused || was_excused) {
                return Err(error);
            }
        }
    }
}

async fn attempt(connection: &mut AnyConnection, writes: &[&Write]) -> Result<()> {
    let mut transaction = Transaction::begin(connection);
    for (index, write) in writes.iter().enumerate() {
        // A script for each write keeps to a few shapes, which stay prepared.
        if index > 0 {
            transaction.flush().await?;
        }
        for statement in &write.statements {
            transaction.push(statement).await?;
        }
    }
    let entries: Vec<_> = writes.iter().flat_map(|write| &write.entries).collect();
    transaction.commit(&entries).await
}
