import FerryHome

/// An output of `OutboxScheduler`: work that `Outbox` must perform. Each `inspect` and `archive` must be
/// answered by the matching `OutboxEvent`, with the same flag.
enum OutboxAction: Sendable {
  case inspect([ItemJob], areFolders: Bool)
  case archive([ItemJob], areLarge: Bool)
  /// Stores in outbox.db that a folder stays in the outbox while its files are sent, and its kind. Nil means
  /// that the folder is no longer kept.
  case setKept(KeptFolderKind?, OutboxPath)
  case report(Event)
  case notify(Notice)
}

extension OutboxAction {
  /// Returns one desktop notification for each device whose transfers failed or were declined, since no user
  /// is watching the outbox's sends.
  static func notifications(
    ofFailuresAmong transfers: [(record: TransferRecord, update: OwnerUpdate)], in table: TransferTable
  ) -> [OutboxAction] {
    var failures: [DeviceID: [(name: String, reason: String)]] = [:]
    for (record, update) in transfers {
      switch update {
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

  /// Returns one notice for each reason for which items are now held, since one refusal can hold a thousand
  /// items. Items that the user cancelled get no notice.
  static func notices(
    ofHoldsAmong transfers: [(record: TransferRecord, update: OwnerUpdate)], in table: TransferTable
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
