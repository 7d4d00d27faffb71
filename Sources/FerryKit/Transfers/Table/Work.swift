import FerryHome
import NearbyResources

/// What a `TransferTable` wants done. The writes and the history come first, in one transaction, and then the tasks.
///
/// So no event, no word to the other device and no move to Sent ever rests on something that a kill could undo.
struct Work: Sendable {
  enum Write: Sendable {
    case save(TransferRecord, peer: String)
    case delete(TransferRecord)
  }

  enum Task: Sendable {
    indirect case report(Event)
    indirect case log(LogEntry)
    case halt(ResourceID, Halt, attempt: Int)
    case say(SteeringNote, Flow)
    indirect case discard(TransferRecord)
    indirect case handBack(TransferRecord, Handback)
    case dispatch(QueueKey, DeviceQueue.Demand)
    indirect case notify(Notice)
  }

  var writes: [TransferID: Write] = [:]
  var pauses: QueuePauses?
  /// The transfers whose cancel is to leave the history.
  var retractions: [TransferID] = []
  var isDurable: Bool = false
  var tasks: [Task] = []

  var isEmpty: Bool { writes.isEmpty && pauses == nil && retractions.isEmpty && tasks.isEmpty }

  var entries: [LogEntry] { tasks.compactMap { if case .log(let entry) = $0 { entry } else { nil } } }

  /// Removes and returns what the tasks after the first `count` would say.
  mutating func takeNotes(after count: Int) -> [SteeringNote] {
    let later: [Task] = Array(tasks[count...])
    tasks.removeSubrange(count...)
    var notes: [SteeringNote] = []
    for task in later {
      if case .say(let note, _) = task { notes.append(note) } else { tasks.append(task) }
    }
    return notes
  }
}

/// An ending, for the history and the events.
struct LogEntry: Sendable {
  let status: TransferStatus
  let ending: TransferEnding
  let id: TransferID
  var attempt: Int?
  var version: UInt128 = 0
  /// An earlier run may have logged this arrival, and then it is not logged or reported again.
  var mayRepeat: Bool = false

  /// Tells this version of this transfer from any other in the history.
  var key: [UInt8] { id.bytes + version.bigEndianBytes }
}

/// Which devices' transfers the user has paused as a whole.
struct QueuePauses: Equatable, Sendable {
  var isAllPaused: Bool = false
  /// The devices that differ from the rest.
  var exceptions: Set<DeviceID> = []

  /// What a new transfer with this device begins with.
  func wish(for device: DeviceID) -> TransferRecord.Wish {
    isAllPaused != (!exceptions.isEmpty && exceptions.contains(device)) ? .pause : .go
  }

  /// Without `device`, for all.
  mutating func set(_ isPaused: Bool, for device: DeviceID?) {
    guard let device else {
      self = QueuePauses(isAllPaused: isPaused)
      return
    }
    if isPaused == isAllPaused { exceptions.remove(device) } else { exceptions.insert(device) }
  }
}
