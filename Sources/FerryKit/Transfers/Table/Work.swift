import FerryHome
import NearbyResources

/// The database writes and side effects that a `TransferTable` has collected for `TransferRegistry` to carry
/// out.
///
/// The registry stores the writes and the history in one transaction, and only then runs the side effects in
/// `tasks`. So no event, steering note or move to Sent depends on state that a killed process would lose.
struct Work: Sendable {
  /// A change to one stored record. `peer` is the name of the record's device. The cases are indirect,
  /// since a dictionary of whole records would take several times their size.
  indirect enum Write: Sendable {
    case save(TransferRecord, peer: String)
    case delete(TransferRecord)
  }

  /// A side effect that runs after the writes. Large payloads are indirect, to keep the array of tasks small.
  enum Task: Sendable {
    indirect case report(Event)
    indirect case log(LogEntry)
    case steer(ResourceID, AttemptCommand, attempt: Int)
    case sendNote(SteeringNote, Flow)
    indirect case discard(TransferRecord)
    indirect case updateOwner(TransferRecord, OwnerUpdate)
    case dispatch(QueueKey, DeviceQueue.Demand)
    indirect case notify(Notice)
  }

  var writes: [TransferID: Write] = [:]
  /// The pauses to store, or nil if they have not changed.
  var pauses: QueuePauses?
  /// The transfers whose cancel must be removed from the history.
  var retractions: [TransferID] = []
  /// Whether the transaction must be flushed to disk before the tasks run.
  var isDurable: Bool = false
  var tasks: [Task] = []

  var isEmpty: Bool { writes.isEmpty && pauses == nil && retractions.isEmpty && tasks.isEmpty }

  var entries: [LogEntry] { tasks.compactMap { if case .log(let entry) = $0 { entry } else { nil } } }

  /// Returns this work together with those writes and pauses of `earlier` that it does not replace.
  func following(_ earlier: Work) -> Work {
    var work: Work = self
    work.writes.merge(earlier.writes) { newer, _ in newer }
    work.pauses = pauses ?? earlier.pauses
    work.isDurable = isDurable || earlier.isDurable
    return work
  }

  /// Removes and returns the steering notes among the tasks that follow the first `count` tasks.
  mutating func takeNotes(after count: Int) -> [SteeringNote] {
    let later: [Task] = Array(tasks[count...])
    tasks.removeSubrange(count...)
    var notes: [SteeringNote] = []
    for task in later {
      if case .sendNote(let note, _) = task { notes.append(note) } else { tasks.append(task) }
    }
    return notes
  }
}
