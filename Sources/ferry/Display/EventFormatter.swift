import FerryHome
import FerryKit
import NearbyPlatform

/// The conversion of events into messages for the user. `Console` owns one and calls it under a lock.
///
/// It remembers earlier events, so that it can throttle progress lines, suppress repeated reasons and
/// summarise a long drop. It does no I/O and reads no clock.
struct EventFormatter {
  /// The terminal's width in columns when bars show the progress. It is nil when progress is printed as plain
  /// lines.
  var width: Int?
  var theme = Theme()
  /// Whether a prompt asks the user about each waiting offer, so that the offer needs no message of its own.
  var asksAboutOffers: Bool = false
  /// The least important kind of message that will be printed. The text of less important messages need not
  /// be built.
  var leastKind: ConsoleMessage.Kind = .news

  /// The schedule of plain progress lines for one transfer or drop. Each interval is longer than the last, up
  /// to a limit.
  private struct Throttle {
    var due: ContinuousClock.Instant
    var interval: Duration = DisplayLimits.firstPlainInterval

    init(startingAt now: ContinuousClock.Instant) { due = now + interval }

    /// Returns whether a progress line should be printed at `now`, and if so schedules the next line.
    mutating func isDue(at now: ContinuousClock.Instant) -> Bool {
      guard now >= due else { return false }
      interval = min(interval * 1.5, DisplayLimits.longestPlainInterval)
      due = now + interval
      return true
    }
  }

  private var transferThrottles: [String: Throttle] = [:]
  private var dropThrottles: [Flow: Throttle] = [:]
  private var tallies: [Flow: Tally] = [:]
  /// The device and reason of the last `waiting` event, so that many items for one absent device cause only
  /// one message.
  private var lastWait: String?

  /// Returns the messages to print for `event`, which may be none.
  mutating func remarks(on event: Event, at now: ContinuousClock.Instant) -> [ConsoleMessage] {
    if let transfer = event.runningTransfer { return remarks(onRunning: transfer, event, at: now) }
    if let transfer = event.endedTransfer {
      transferThrottles[transfer.id] = nil
      defer { tallies[transfer.flow]?.note(event, at: now) }
      return remarks(onEnded: transfer, event, isOneOfMany: isOneOfMany(transfer, at: now))
    }
    switch event {
    case .ready(let service): return service.summary.map { ConsoleMessage(.news, $0) }
    case .peerFound(let sighting): return emit(.detail, "Found \(sighting.device.label).")
    case .peerLost(let sighting): return emit(.detail, "Lost \(sighting.device.label).")
    case .offer(let transfer):
      let isWaiting: Bool = transfer.phase == .offered && !asksAboutOffers
      return emit(
        isWaiting ? .news : .detail, transfer.offerText + (isWaiting ? " " + transfer.answerHint : ""))
    case .skipped(_, let path, let reason): return emit(.warning, sentence("skipped \(path)", reason))
    case .renamed(let transfer, let path, let newName):
      defer { tallies[transfer.flow]?.note(event, at: now) }
      let kind: ConsoleMessage.Kind = isOneOfMany(transfer, at: now) ? .detail : .news
      return emit(kind, "Saved \(path) as \(newName).")
    case .queue(let queue): return remarks(on: queue, at: now)
    case .queueEnded(let queue):
      // Another command's drop for the same device must not end the drop that is being counted.
      if let tracked = tallies[queue.flow]?.queue, tracked.process != queue.process { return [] }
      dropThrottles[queue.flow] = nil
      return tallies.removeValue(forKey: queue.flow)?.summary.map { [$0] } ?? []
    case .failed(_, let reason): return emit(.failure, reason)
    case .pairingRequested(let device):
      return [ConsoleMessage(.news, "\(device.label) asks to pair. Run `ferry pair` here to compare codes.")]
    case .paired(let device): return [ConsoleMessage(.success, "Paired with \(device.label).")]
    case .visibility(let report):
      return report.lines.map { ConsoleMessage(.news, $0) }
    case .notice(let message): return [ConsoleMessage(.news, message)]
    case .warning(let message): return [ConsoleMessage(.warning, message)]
    case .detail(let message): return [ConsoleMessage(.detail, message)]
    default: return []
    }
  }

  private mutating func remarks(
    onRunning transfer: TransferStatus, _ event: Event, at now: ContinuousClock.Instant
  )
    -> [ConsoleMessage]
  {
    let isOneOfMany: Bool = isOneOfMany(transfer, at: now)
    let usualKind: ConsoleMessage.Kind = isOneOfMany ? .detail : .news
    switch event {
    case .started:
      lastWait = nil
      if usualKind >= leastKind { transferThrottles[transfer.id] = Throttle(startingAt: now) }
      let isAnnounced: Bool = width == nil && transfer.total ?? .max >= DisplayLimits.announcedSize
      let verb: String = transfer.direction == .outgoing ? "Sending" : "Receiving"
      return emit(
        isAnnounced ? usualKind : .detail, "\(verb) \(transfer.name) \(transfer.route) (\(transfer.extent)).")
    case .progress:
      guard width == nil, usualKind >= leastKind,
        transferThrottles[transfer.id, default: Throttle(startingAt: now)].isDue(at: now)
      else { return [] }
      return emit(usualKind, "\(transfer.name) \(transfer.route): \(transfer.progressText)")
    case .waiting:
      guard let reason = transfer.reason else { return [] }
      defer { lastWait = transfer.route + reason }
      return emit(
        lastWait == transfer.route + reason ? .detail : .news,
        sentence(about: transfer, "is", "waiting", reason))
    case .paused:
      return emit(
        usualKind,
        transfer.reason.map { sentence(about: transfer, "is", "paused", $0) }
          ?? "Paused \(subject(transfer)).")
    default: return emit(usualKind, "Resumed \(subject(transfer)).")
    }
  }

  private func remarks(onEnded transfer: TransferStatus, _ event: Event, isOneOfMany: Bool)
    -> [ConsoleMessage]
  {
    let success: ConsoleMessage.Kind = isOneOfMany ? .detail : .success
    func unlessRepeated(_ kind: ConsoleMessage.Kind, _ reason: String) -> ConsoleMessage.Kind {
      tallies[transfer.flow]?.hasTold(reason) == true ? .detail : kind
    }
    switch event {
    case .delivered(_, isComplete: false, _):
      return emit(
        .warning, "only part of \(transfer.name) reached \(transfer.peer.label) (\(transfer.extent)).")
    case .delivered:
      return emit(success, arrival("Sent", transfer.name, transfer))
    case .received(_, _, let text?):
      // The title is taken from the event's text, so that redacting the text for the journal also hides it.
      return emit(
        .success, arrival("Received", firstWords(of: text).map { "\"\($0)\"" } ?? "a text", transfer))
    case .received(_, let paths, nil):
      return emit(
        success, arrival("Received", paths.count == 1 ? printable(paths[0].name) : transfer.name, transfer))
    case .declined(_, let reason):
      let kind: ConsoleMessage.Kind = transfer.direction == .outgoing ? .failure : .news
      return emit(unlessRepeated(kind, reason), sentence(about: transfer, "was", "declined", reason))
    case .cancelled(_, let reason):
      return emit(unlessRepeated(.warning, reason), sentence(about: transfer, "was", "cancelled", reason))
    case .failed(_, let reason):
      return emit(
        unlessRepeated(.failure, reason), sentence("\(transfer.name) \(transfer.route) failed", reason))
    default:
      let kind: ConsoleMessage.Kind = transfer.bytes > 0 && !isOneOfMany ? .news : .detail
      return emit(kind, "Stopped \(subject(transfer)) at \(transfer.amount).")
    }
  }

  /// Returns the message for a long drop's pause, resumption or progress. A short drop has none, because each
  /// of its items gets its own messages.
  private mutating func remarks(on queue: QueueStatus, at now: ContinuousClock.Instant) -> [ConsoleMessage] {
    let before: QueueStatus? = tallies[queue.flow]?.queue
    tallies[queue.flow, default: Tally(for: queue, at: now)].queue = queue
    guard tallies[queue.flow]?.isLong == true, !queue.isDone else { return [] }
    if (queue.phase == .paused) != (before?.phase == .paused) {
      let subject: String = "\(queue.direction == .outgoing ? "sending" : "receiving") \(queue.route)"
      guard queue.phase == .paused else { return emit(.news, "Resumed \(subject).") }
      return emit(
        .news, queue.isPausedThere ? "\(queue.peer.label) has paused the transfers." : "Paused \(subject).")
    }
    guard width == nil, queue.phase == .active,
      dropThrottles[queue.flow, default: Throttle(startingAt: now)].isDue(at: now)
    else { return [] }
    return emit(.news, "\(queue.countText) \(queue.route): \(queue.progressText)")
  }

  /// Returns whether `transfer` belongs to a drop so long that one summary replaces the messages about each
  /// item.
  private mutating func isOneOfMany(_ transfer: TransferStatus, at now: ContinuousClock.Instant) -> Bool {
    tallies[transfer.flow, default: Tally(for: transfer, at: now)].speaks(for: transfer)
  }

  /// Returns one message, or none if `kind` would not be printed. `text` is evaluated only if it is needed.
  private func emit(_ kind: ConsoleMessage.Kind, _ text: @autoclosure () -> String) -> [ConsoleMessage] {
    kind >= leastKind ? [ConsoleMessage(kind, text())] : []
  }

  /// Returns a message such as "Sent a.mov to bob (3.4 GB)." On a terminal it replaces a one-line bar, so it
  /// is shortened to fit one line if possible.
  private func arrival(_ verb: String, _ name: String, _ transfer: TransferStatus) -> String {
    var finished: TransferStatus = transfer
    finished.total = transfer.total ?? transfer.bytes
    var rest: String = " \(transfer.route) (\(finished.extent))."
    guard let width else { return "\(verb) \(name)\(rest)" }
    let least: Int = min(name.columns, 14)
    // The counts are kept if something was left out, even though the line then wraps.
    let hasLeftOut: Bool = transfer.counts.map { $0.leftOut + $0.foldersLeftOut > 0 } == true
    if width - verb.count - 1 - rest.columns < least, !hasLeftOut { rest = " \(transfer.route)." }
    let room: Int = max(least, width - verb.count - 1 - rest.columns)
    return "\(verb) \(name.abridged(to: room, mark: theme.ellipsis))\(rest)"
  }

  /// Returns a phrase such as "a.mov to bob". On a terminal, a long name is shortened to about half the
  /// width.
  private func subject(_ transfer: TransferStatus) -> String {
    let room: Int = width.map { max(16, $0 / 2) } ?? .max
    return "\(transfer.name.abridged(to: room, mark: theme.ellipsis)) \(transfer.route)"
  }

  /// Returns a sentence such as "a.mov to bob is paused: REASON." The words `verb` and `state` are omitted if
  /// the reason already contains `state`.
  private func sentence(about transfer: TransferStatus, _ verb: String, _ state: String, _ reason: String)
    -> String
  {
    let reason: String = reason.unquoted(from: transfer.peer.name)
    let reasonNamesState: Bool = reason.split { !$0.isLetter }.contains(state[...])
    return sentence(subject(transfer) + (reasonNamesState ? "" : " \(verb) \(state)"), reason)
  }

  /// Returns "FACT: REASON.", or just "FACT." if `reason` is empty.
  private func sentence(_ fact: String, _ reason: String) -> String {
    guard let last = reason.last else { return fact + "." }
    return "\(fact): \(reason)\(".?!".contains(last) ? "" : ".")"
  }
}
