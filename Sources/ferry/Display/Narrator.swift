import FerryHome
import FerryKit
import NearbyPlatform

/// One line for standard error.
struct Remark: Equatable {
  enum Kind { case detail, news, success, warning, failure }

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
  var theme: Theme = Theme()
  /// Whether offers are put to the user as questions, which then say what is offered.
  var asksAboutOffers: Bool = false

  private struct Pace {
    var due: ContinuousClock.Instant
    var interval: Duration = DisplayLimits.firstPlainInterval
  }

  private var paces: [String: Pace] = [:]
  /// A queue of items for one absent device should say so once.
  private var lastWait: String?

  mutating func remarks(on event: Event, at now: ContinuousClock.Instant) -> [Remark] {
    if let ended = event.endedTransfer { paces[ended.id] = nil }
    switch event {
    case .ready(let service): return service.summary.map { Remark(.news, $0) }
    case .peerFound(let sighting): return [Remark(.detail, "Found \(sighting.device.label).")]
    case .peerLost(let sighting): return [Remark(.detail, "Lost \(sighting.device.label).")]
    case .offer(let transfer):
      let isWaiting: Bool = transfer.phase == .offered && !asksAboutOffers
      return [
        Remark(isWaiting ? .news : .detail, transfer.offerText + (isWaiting ? " " + transfer.answerHint : ""))
      ]
    case .started(let transfer):
      lastWait = nil
      paces[transfer.id] = Pace(due: now + DisplayLimits.firstPlainInterval)
      let isNews: Bool = width == nil && transfer.total ?? .max >= DisplayLimits.announcedSize
      let verb: String = transfer.direction == .outgoing ? "Sending" : "Receiving"
      return [
        Remark(isNews ? .news : .detail, "\(verb) \(transfer.name) \(transfer.route) (\(transfer.extent)).")
      ]
    case .progress(let transfer):
      guard width == nil, isProgressDue(for: transfer, at: now) else { return [] }
      return [Remark(.news, "\(transfer.name) \(transfer.route): \(transfer.progressText)")]
    case .waiting(let transfer):
      guard let reason = transfer.reason else { return [] }
      defer { lastWait = transfer.route + reason }
      let kind: Remark.Kind = lastWait == transfer.route + reason ? .detail : .news
      return [Remark(kind, sentence(about: transfer, "is", "waiting", reason))]
    case .paused(let transfer): return [Remark(.news, "Paused \(subject(transfer)).")]
    case .resumed(let transfer): return [Remark(.news, "Resumed \(subject(transfer)).")]
    case .skipped(_, let path, let reason): return [Remark(.warning, sentence("skipped \(path)", reason))]
    case .renamed(_, let path, let newName): return [Remark(.news, "Saved \(path) as \(newName).")]
    case .delivered(let transfer, let isComplete, let identical):
      let note: String = identical > 0 ? ", \(counted(identical, "file")) already there" : ""
      guard isComplete else {
        return [Remark(.warning, "only part of \(transfer.name) reached \(transfer.peer.label).")]
      }
      return [success("Sent", transfer.name, transfer, note: note)]
    case .received(let transfer, let paths, _):
      let name: String = paths.count == 1 ? printable(paths[0].name) : transfer.name
      return [success("Received", name, transfer, note: "")]
    case .declined(let transfer, let reason):
      let kind: Remark.Kind = transfer.direction == .outgoing ? .failure : .news
      return [Remark(kind, sentence(about: transfer, "was", "declined", reason))]
    case .cancelled(let transfer, let reason):
      return [Remark(.warning, sentence(about: transfer, "was", "cancelled", reason))]
    case .interrupted(let transfer):
      let hasBegun: Bool = transfer.bytes > 0
      return [
        Remark(
          hasBegun ? .news : .detail, "Stopped \(subject(transfer)) at \(transfer.amount).")
      ]
    case .failed(let transfer?, let reason):
      return [Remark(.failure, sentence("\(transfer.name) \(transfer.route) failed", reason))]
    case .failed(nil, let reason): return [Remark(.failure, reason)]
    case .pairingRequested(let device):
      return [Remark(.news, "\(device.label) asks to pair. Run `ferry pair` here to compare codes.")]
    case .pairingCode: return []
    case .paired(let device): return [Remark(.success, "Paired with \(device.label).")]
    case .visibility(let isVisible):
      return [Remark(.news, "This device is \(isVisible ? "visible" : "hidden").")]
    case .notice(let message): return [Remark(.news, message)]
    case .warning(let message): return [Remark(.warning, message)]
    case .detail(let message): return [Remark(.detail, message)]
    }
  }

  private mutating func isProgressDue(for transfer: TransferStatus, at now: ContinuousClock.Instant) -> Bool {
    let pace: Pace = paces[transfer.id] ?? Pace(due: now)
    guard now >= pace.due else { return false }
    let interval: Duration = min(pace.interval * 1.5, DisplayLimits.longestPlainInterval)
    paces[transfer.id] = Pace(due: now + interval, interval: interval)
    return true
  }

  /// It takes the place of a bar, so it too keeps to one line where it can.
  private func success(_ verb: String, _ name: String, _ transfer: TransferStatus, note: String) -> Remark {
    var finished: TransferStatus = transfer
    finished.total = transfer.total ?? transfer.bytes
    var rest: String = " \(transfer.route) (\(finished.extent)\(note))."
    guard let width else { return Remark(.success, "\(verb) \(name)\(rest)") }
    let least: Int = min(name.columns, 14)
    if width - verb.count - 1 - rest.columns < least { rest = " \(transfer.route)." }
    let room: Int = max(least, width - verb.count - 1 - rest.columns)
    return Remark(.success, "\(verb) \(name.abridged(to: room, mark: theme.ellipsis))\(rest)")
  }

  private func subject(_ transfer: TransferStatus) -> String {
    "\(transfer.name.abridged(to: width.map { max(16, $0 / 2) } ?? .max, mark: theme.ellipsis)) \(transfer.route)"
  }

  /// Leaves the state out when the reason names it anyway.
  private func sentence(about transfer: TransferStatus, _ verb: String, _ state: String, _ reason: String)
    -> String
  {
    let isSaid: Bool = reason.split { !$0.isLetter }.contains(state[...])
    return sentence(subject(transfer) + (isSaid ? "" : " \(verb) \(state)"), reason)
  }

  private func sentence(_ fact: String, _ reason: String) -> String {
    reason.isEmpty ? fact + "." : "\(fact): \(reason)\(reason.last.map(".?!".contains) == true ? "" : ".")"
  }
}

extension TransferStatus {
  var offerText: String { "\(peer.label) wants to send \(name) (\(extent))." }
  var answerHint: String { "Answer with `ferry accept \(id)` or `ferry decline \(id)`." }
}

extension ServiceStatus {
  var summary: [String] {
    let listening: String? = port.map { port in
      "\(inbox == nil ? "Listening" : "Receiving") as \"\(printable(name))\" on port \(port)\(isVisible ? "" : ", hidden")"
        + (inbox.map { ", into \($0)" } ?? "")
    }
    return [listening, outbox.map { "Watching \($0)" }].compactMap { $0 }
      + gateways.sorted { $0.key < $1.key }.map { "Serving \($0.key): \($0.value)" }
  }
}
