import FerryHome
import FerryKit
import NearbyPlatform

/// The data of one row under "Transfers": a single item, or a device's whole queue in one direction if that
/// queue is long. `MainWindow` derives the jobs from each scene, and `JobRow` shows them. A job's `id` stays
/// the same between scenes, so that its row is reused.
struct Job: Identifiable, Equatable {
  /// The state of a job, which decides the row's buttons.
  enum State {
    case running
    case paused
    /// The item is not sent until it changes or the user chooses Try Again.
    case held
    /// The other device's user paused the transfer, so it cannot be resumed from here.
    case pausedByPeer
  }

  /// The most items of a queue that get a row each. A longer queue is shown as one row.
  private static let listedItems: Int = 4
  private static let shownJobs: Int = 30

  let id: String
  let title: String
  let detail: String
  var direction: TransferStatus.Direction = .outgoing
  /// The progress from 0 to 1, or nil to show no progress bar.
  var fraction: Double?
  let state: State
  /// The transfers that the row's Pause and Resume buttons steer.
  let selection: QueueSelection
  /// The pause of the whole device or of all transfers that covers this job, if there is one. To resume the
  /// job, that pause must be lifted.
  var standingPause: QueueSelection?
  /// The warning that the user must confirm before a cancel, or nil if the job is a single item.
  var warning: String?

  /// The transfers that the row's Cancel button ends. For a device's queue it covers only this row's
  /// direction, because the other direction has its own row.
  var cancelSelection: QueueSelection {
    if case .device(let device, _) = selection { .device(device, only: direction) } else { selection }
  }

  static func all(in scene: Scene) -> [Job] {
    Array(scene.overviews.flatMap { all(in: $0.report) }.prefix(shownJobs))
  }

  private static func all(in report: StatusReport) -> [Job] {
    // The order is fixed, so that a row does not move while the user reaches for its Cancel button.
    let longQueues: [QueueStatus] = report.queues.filter { $0.items > listedItems }.sorted {
      ($0.peer.label, $0.route) < ($1.peer.label, $1.route)
    }
    let paused: [Device] = report.pausedDevices
    func standingPause(of peer: String?) -> QueueSelection? {
      if let device = paused.first(where: { $0.label == peer }) { return .device(device.id) }
      return report.isPaused ? .all : nil
    }
    let transfers: [TransferStatus] = report.transfers.filter { transfer in
      transfer.phase != .offered && !longQueues.contains { $0.flow == transfer.flow }
    }
    let waiting: [BacklogItem] = report.backlog.filter { item in
      item.state == .held
        || (item.state == .waiting
          && !longQueues.contains { $0.direction == .outgoing && $0.peer.label == item.peer })
    }
    return longQueues.map { Job($0, standingPause: standingPause(of: $0.peer.label)) }
      + transfers.map { Job($0, standingPause: standingPause(of: $0.peer.label)) }
      + waiting.map { Job($0, standingPause: standingPause(of: $0.peer)) }
  }
}

extension Job {
  fileprivate init(_ queue: QueueStatus, standingPause: QueueSelection?) {
    self.init(
      id: "\(queue.process) \(queue.direction) \(queue.peer.id)", title: queue.countText,
      detail: queue.detail,
      direction: queue.direction, fraction: queue.shownFraction, state: queue.state,
      selection: .device(queue.peer.id), standingPause: standingPause,
      warning: "The remaining files \(queue.route) will not be sent. What has arrived stays.")
  }

  fileprivate init(_ transfer: TransferStatus, standingPause: QueueSelection?) {
    self.init(
      id: transfer.id, title: transfer.name, detail: transfer.detail, direction: transfer.direction,
      fraction: transfer.shownFraction, state: transfer.state, selection: .names([transfer.id]),
      standingPause: standingPause)
  }

  fileprivate init(_ item: BacklogItem, standingPause: QueueSelection?) {
    // An empty folder has no transfer ID, so it is selected by its name.
    let nameOrID: String = item.id.isEmpty ? item.name : item.id
    let state: State =
      if item.state == .held {
        .held
      } else if item.isPaused {
        .paused
      } else {
        .running
      }
    self.init(
      id: "\(nameOrID) \(item.peer ?? "")",
      title: item.name.split(separator: "/").last.map(String.init) ?? item.name,
      detail: [item.peer.map { "To \($0)" }, item.reason.asSentence].compactMap { $0 }.joined(
        separator: " · "),
      state: state, selection: .names([nameOrID]),
      standingPause: item.state == .held ? nil : standingPause)
  }
}

extension MeasuredProgress {
  fileprivate var state: Job.State {
    if isPausedThere { return .pausedByPeer }
    return phase == .paused ? .paused : .running
  }

  fileprivate var shownFraction: Double? { bytes > 0 || phase == .active ? fraction : nil }

  /// Makes the spaces of `text` non-breaking, so that a narrow row wraps only between its figures.
  private static func unbreakable(_ text: String) -> String { String(text.map { $0 == " " ? "\u{A0}" : $0 }) }

  fileprivate var detail: String {
    let parts: [String?] =
      switch phase {
      case .active: [amount, rate, timeLeft.map { "\($0) left" }].map { $0.map(Self.unbreakable) }
      case .paused: [amount, (reason ?? "paused").asSentence]
      case .waiting, .offered: [(reason ?? "waiting").asSentence]
      }
    return ([route.asSentence] + parts).compactMap { $0 }.joined(separator: " · ")
  }
}
