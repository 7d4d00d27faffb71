import FerryHome
import NearbyResources

/// What the scheduler is told, in the order in which a dropped file causes it.
enum OutboxEvent: Sendable {
  case noticed([ItemNotice])
  /// A full scan. An item that it lacks has gone, unless its `@NAME` folder is among the `unread`.
  case listed([ItemNotice], unread: Set<[UInt8]>)
  case timerFired
  /// These items may have changed without a hint.
  case doubted([OutboxPath])
  /// Ends one `inspect`.
  case inspected([(key: ItemKey, finding: InspectionFinding)], areFolders: Bool)
  /// Something has happened to these transfers, and is stored.
  case handedBack([(record: TransferRecord, handback: Handback)])
  /// Ends one `retire`.
  case retired([(key: ItemKey, result: Retirement)], areLarge: Bool)

  case devicesChanged([Device])
  case resolved(Addressees.Chosen)
}

/// What the scheduler wants done.
enum OutboxAction: Sendable {
  case inspect([ItemJob], areFolders: Bool)
  case retire([ItemJob], areLarge: Bool)
  /// Notes in the ledger why a folder is kept, or that it no longer is.
  case setKept(Keeping?, OutboxPath)
  case report(Event)
  case notify(Notice)
}

struct ItemNotice: Sendable {
  let path: OutboxPath
  /// Nil if it has gone.
  var appearance: ItemAppearance?
  /// How often a writer has closed it since the last notice. Nil if a scan found it, and no hint.
  var closes: Int?
  var wasMovedIn: Bool = false
}

/// An item as it is handed out for work.
struct ItemJob: Sendable {
  let key: ItemKey
  let path: OutboxPath
  var history: ItemHistory
  let devices: [DeviceID]
  let isFolder: Bool
}

struct InspectionFinding: Sendable {
  enum Verdict: Sendable {
    /// `holders` are the devices that it came from or has been passed to.
    case ready(UInt128, ItemSize, holders: [DeviceID], list: SourceTree? = nil, restless: [String] = [])
    case notYet(UInt128, wait: Duration, reason: String)
    /// A folder with no file in it, which stays.
    case empty
    case gone
    case failed(String)
  }

  let verdict: Verdict
  var cost: Duration = .zero
}

enum Retirement: Equatable, Sendable {
  case moved
  /// It may move later.
  case deferred(String)
  case failed(String)
  /// Sent can never take it as it is.
  case impossible(String)

  static let changed: Retirement = .deferred("it changed after it was sent")
}

extension ItemNotice {
  /// Nothing watches a queued path, so only an inspection tells more of it.
  init(queued path: OutboxPath, isFolder: Bool) {
    self.init(path: path, appearance: ItemAppearance(stamp: 0, isFolder: isFolder))
  }
}

extension OutboxAction {
  /// Nobody watches these sends, so a failure is worth a notification: one for each device.
  static func notifications(
    ofFailuresAmong transfers: [(record: TransferRecord, handback: Handback)], in table: TransferTable
  ) -> [OutboxAction] {
    var failures: [DeviceID: [(name: String, reason: String)]] = [:]
    for (record, handback) in transfers {
      switch handback {
      case .ended(.failed(let reason)), .ended(.declined(let reason)):
        failures[record.flow.device, default: []].append((record.name, reason))
      default: break
      }
    }
    return failures.map { device, items in
      .notify(
        .failure(to: table.device(device), first: items[0].name, count: items.count, reason: items[0].reason))
    }
  }

  /// One refusal may hold a thousand items, which is one notice. What the user cancelled needs none.
  static func notices(
    ofHoldsAmong transfers: [(record: TransferRecord, handback: Handback)], in table: TransferTable
  ) -> [OutboxAction] {
    var held: [String: [TransferRecord]] = [:]
    for case (let record, .ended) in transfers where record.isHeld && record.wish != .cancel(.user) {
      held[record.holdReason ?? "", default: []].append(record)
    }
    return held.map { reason, records in
      let isOne: Bool = records.count == 1
      let subject: String =
        isOne ? "\"\(records[0].item?.description ?? "")\" stays" : "\(records.count) items stay"
      let operand: String =
        isOne ? records[0].id.description : "--to \(table.device(records[0].flow.device).operand)"
      return .report(.notice("\(subject) in the outbox (\(reason)). `ferry resume \(operand)` tries again."))
    }
  }
}
