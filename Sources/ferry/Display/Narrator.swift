import FerryHome
import FerryKit
import NearbyPlatform

/// One line for standard error.
struct Remark: Equatable {
  enum Kind: Comparable { case detail, news, success, warning, failure }

  let kind: Kind
  let text: String

  init(_ kind: Kind, _ text: String) {
    self.kind = kind
    self.text = text
  }
}

/// Puts events into words.
struct Narrator {
  /// The room on a terminal, where bars show progress. Nil for plain lines.
  var width: Int?
  var theme = Theme()
  /// Whether offers are put to the user as questions, which then say what is offered.
  var asksAboutOffers: Bool = false
  /// What is less important is not even put into words.
  var leastKind: Remark.Kind = .news

  private struct Pace {
    var due: ContinuousClock.Instant
    var interval: Duration = DisplayLimits.firstPlainInterval

    init(startingAt now: ContinuousClock.Instant) { due = now + interval }

    mutating func isDue(at now: ContinuousClock.Instant) -> Bool {
      guard now >= due else { return false }
      interval = min(interval * 1.5, DisplayLimits.longestPlainInterval)
      due = now + interval
      return true
    }
  }

  private var paces: [String: Pace] = [:]
  private var queuePaces: [Flow: Pace] = [:]
  private var tallies: [Flow: Tally] = [:]
  /// A queue of items for one absent device should say so once.
  private var lastWait: String?

  mutating func remarks(on event: Event, at now: ContinuousClock.Instant) -> [Remark] {
    if let transfer = event.runningTransfer { return remarks(onRunning: transfer, event, at: now) }
    if let transfer = event.endedTransfer {
      paces[transfer.id] = nil
      defer { tallies[transfer.flow]?.note(event, at: now) }
      return remarks(onEnded: transfer, event, isOneOfMany: isOneOfMany(transfer, at: now))
    }
    switch event {
    case .ready(let service): return service.summary.map { Remark(.news, $0) }
    case .peerFound(let sighting): return say(.detail, "Found \(sighting.device.label).")
    case .peerLost(let sighting): return say(.detail, "Lost \(sighting.device.label).")
    case .offer(let transfer):
      let isWaiting: Bool = transfer.phase == .offered && !asksAboutOffers
      return say(
        isWaiting ? .news : .detail, transfer.offerText + (isWaiting ? " " + transfer.answerHint : ""))
    case .skipped(_, let path, let reason): return say(.warning, sentence("skipped \(path)", reason))
    case .renamed(let transfer, let path, let newName):
      defer { tallies[transfer.flow]?.note(event, at: now) }
      let kind: Remark.Kind = isOneOfMany(transfer, at: now) ? .detail : .news
      return say(kind, "Saved \(path) as \(newName).")
    case .queue(let queue): return remarks(on: queue, at: now)
    case .queueEnded(let queue):
      // Another command's lone item does not end this one's queue.
      guard tallies[queue.flow]?.queue?.process ?? queue.process == queue.process else { return [] }
      queuePaces[queue.flow] = nil
      return tallies.removeValue(forKey: queue.flow)?.summary.map { [$0] } ?? []
    case .failed(_, let reason): return say(.failure, reason)
    case .pairingRequested(let device):
      return [Remark(.news, "\(device.label) asks to pair. Run `ferry pair` here to compare codes.")]
    case .paired(let device): return [Remark(.success, "Paired with \(device.label).")]
    case .visibility(let report):
      return report.lines.map { Remark(.news, $0) }
    case .notice(let message): return [Remark(.news, message)]
    case .warning(let message): return [Remark(.warning, message)]
    case .detail(let message): return [Remark(.detail, message)]
    default: return []
    }
  }

  private mutating func remarks(
    onRunning transfer: TransferStatus, _ event: Event, at now: ContinuousClock.Instant
  )
    -> [Remark]
  {
    let isOneOfMany: Bool = isOneOfMany(transfer, at: now)
    let news: Remark.Kind = isOneOfMany ? .detail : .news
    switch event {
    case .started:
      lastWait = nil
      if news >= leastKind { paces[transfer.id] = Pace(startingAt: now) }
      let isNews: Bool = width == nil && transfer.total ?? .max >= DisplayLimits.announcedSize
      let verb: String = transfer.direction == .outgoing ? "Sending" : "Receiving"
      return say(isNews ? news : .detail, "\(verb) \(transfer.name) \(transfer.route) (\(transfer.extent)).")
    case .progress:
      guard width == nil, news >= leastKind, paces[transfer.id, default: Pace(startingAt: now)].isDue(at: now)
      else { return [] }
      return say(news, "\(transfer.name) \(transfer.route): \(transfer.progressText)")
    case .waiting:
      guard let reason = transfer.reason else { return [] }
      defer { lastWait = transfer.route + reason }
      return say(
        lastWait == transfer.route + reason ? .detail : .news,
        sentence(about: transfer, "is", "waiting", reason))
    case .paused:
      return say(
        news,
        transfer.reason.map { sentence(about: transfer, "is", "paused", $0) }
          ?? "Paused \(subject(transfer)).")
    default: return say(news, "Resumed \(subject(transfer)).")
    }
  }

  private func remarks(onEnded transfer: TransferStatus, _ event: Event, isOneOfMany: Bool) -> [Remark] {
    let success: Remark.Kind = isOneOfMany ? .detail : .success
    func once(_ kind: Remark.Kind, _ reason: String) -> Remark.Kind {
      tallies[transfer.flow]?.hasTold(reason) == true ? .detail : kind
    }
    switch event {
    case .delivered(_, isComplete: false, _):
      return say(
        .warning, "only part of \(transfer.name) reached \(transfer.peer.label) (\(transfer.extent)).")
    case .delivered:
      return say(success, arrival("Sent", transfer.name, transfer))
    case .received(_, _, let text?):
      // The title comes from the event's text, so that a log which lacks the one lacks the other.
      return say(
        .success, arrival("Received", firstWords(of: text).map { "\"\($0)\"" } ?? "a text", transfer))
    case .received(_, let paths, nil):
      return say(
        success, arrival("Received", paths.count == 1 ? printable(paths[0].name) : transfer.name, transfer))
    case .declined(_, let reason):
      let kind: Remark.Kind = transfer.direction == .outgoing ? .failure : .news
      return say(once(kind, reason), sentence(about: transfer, "was", "declined", reason))
    case .cancelled(_, let reason):
      return say(once(.warning, reason), sentence(about: transfer, "was", "cancelled", reason))
    case .failed(_, let reason):
      return say(once(.failure, reason), sentence("\(transfer.name) \(transfer.route) failed", reason))
    default:
      let kind: Remark.Kind = transfer.bytes > 0 && !isOneOfMany ? .news : .detail
      return say(kind, "Stopped \(subject(transfer)) at \(transfer.amount).")
    }
  }

  private mutating func remarks(on queue: QueueStatus, at now: ContinuousClock.Instant) -> [Remark] {
    let before: QueueStatus? = exchange(
      &tallies[queue.flow, default: Tally(for: queue, at: now)].queue, with: queue)
    guard tallies[queue.flow]?.isLong == true, !queue.isDone else { return [] }
    if (queue.phase == .paused) != (before?.phase == .paused) {
      let subject: String = "\(queue.direction == .outgoing ? "sending" : "receiving") \(queue.route)"
      guard queue.phase == .paused else { return say(.news, "Resumed \(subject).") }
      return say(
        .news, queue.isPausedThere ? "\(queue.peer.label) has paused the transfers." : "Paused \(subject).")
    }
    guard width == nil, queue.phase == .active,
      queuePaces[queue.flow, default: Pace(startingAt: now)].isDue(at: now)
    else { return [] }
    return say(.news, "\(queue.countText) \(queue.route): \(queue.progressText)")
  }

  /// Whether the queue's summary speaks for this item.
  private mutating func isOneOfMany(_ transfer: TransferStatus, at now: ContinuousClock.Instant) -> Bool {
    tallies[transfer.flow, default: Tally(for: transfer, at: now)].speaks(for: transfer)
  }

  private func say(_ kind: Remark.Kind, _ text: @autoclosure () -> String) -> [Remark] {
    kind >= leastKind ? [Remark(kind, text())] : []
  }

  /// It takes the place of a bar, so it too keeps to one line where it can.
  private func arrival(_ verb: String, _ name: String, _ transfer: TransferStatus) -> String {
    var finished: TransferStatus = transfer
    finished.total = transfer.total ?? transfer.bytes
    var rest: String = " \(transfer.route) (\(finished.extent))."
    guard let width else { return "\(verb) \(name)\(rest)" }
    let least: Int = min(name.columns, 14)
    // What stayed behind is worth a second line.
    let hasLeftOut: Bool = transfer.counts.map { $0.leftOut + $0.foldersLeftOut > 0 } == true
    if width - verb.count - 1 - rest.columns < least, !hasLeftOut { rest = " \(transfer.route)." }
    let room: Int = max(least, width - verb.count - 1 - rest.columns)
    return "\(verb) \(name.abridged(to: room, mark: theme.ellipsis))\(rest)"
  }

  private func subject(_ transfer: TransferStatus) -> String {
    "\(transfer.name.abridged(to: width.map { max(16, $0 / 2) } ?? .max, mark: theme.ellipsis)) \(transfer.route)"
  }

  /// Leaves the state out when the reason names it anyway.
  private func sentence(about transfer: TransferStatus, _ verb: String, _ state: String, _ reason: String)
    -> String
  {
    let reason: String = reason.unquoted(from: transfer.peer.name)
    let isSaid: Bool = reason.split { !$0.isLetter }.contains(state[...])
    return sentence(subject(transfer) + (isSaid ? "" : " \(verb) \(state)"), reason)
  }

  private func sentence(_ fact: String, _ reason: String) -> String {
    reason.isEmpty ? fact + "." : "\(fact): \(reason)\(reason.last.map(".?!".contains) == true ? "" : ".")"
  }
}

extension String {
  /// Another device's words come with its name, which a sentence about that device has given already.
  func unquoted(from name: String) -> String {
    hasPrefix(name + ": ") ? String(dropFirst(name.count + 2)) : self
  }
}

extension TransferStatus {
  var offerText: String {
    "\(peer.label) wants to \(movesAside == nil ? "send" : "update") \(name) (\(extent))."
  }
  var answerHint: String {
    "Answer with `ferry accept \(id)` or `ferry decline \(id)`."
      + (peer.id.isVisitor ? " With --visit, accepting covers the whole visit." : "")
  }
}

extension ServiceStatus {
  var summary: [String] {
    let listening: String? = port.map { port in
      "\(inbox == nil ? "Listening" : "Receiving") as \"\(printable(name))\" on port \(port)"
        + (visibility?.level == .off ? ", hidden" : "")
        + (inbox.map { ", into \($0)" } ?? "")
    }
    let unseen: [String] = visibility.flatMap { $0.remedy == nil ? nil : $0.lines } ?? []
    return [listening, outbox.map { "Watching \($0)" }].compactMap { $0 } + unseen
      + gateways.sorted { $0.key < $1.key }.map { "Serving \($0.key): \($0.value)" }
  }
}
