import FerryHome
import FerryKit
import NearbyPlatform

/// One row under "Transfers": an item, or a device's whole queue if that is long.
struct Job: Identifiable, Equatable {
  enum State { case going, paused, held, stuck }

  /// A longer queue is one row.
  private static let listedItems: Int = 4
  private static let shownJobs: Int = 30

  let id: String
  let title: String
  let detail: String
  var direction: TransferStatus.Direction = .outgoing
  var fraction: Double?
  let state: State
  let selection: QueueSelection
  /// The standing pause that holds it, which only lifting that pause will end.
  var hold: QueueSelection?
  /// What to ask before cancelling, if that takes more than one item.
  var warning: String?

  /// The other direction has a row of its own.
  var cancelled: QueueSelection {
    if case .device(let device, _) = selection { .device(device, only: direction) } else { selection }
  }

  static func all(in scene: Scene) -> [Job] {
    Array(scene.overviews.flatMap { all(in: $0.report) }.prefix(shownJobs))
  }

  private static func all(in report: StatusReport) -> [Job] {
    let long: [QueueStatus] = report.queues.filter { $0.items > listedItems }
    let paused: [Device] = report.pausedDevices
    func hold(of peer: String?) -> QueueSelection? {
      paused.first { $0.label == peer }.map { .device($0.id) } ?? (report.isPaused ? .all : nil)
    }
    let transfers: [TransferStatus] = report.transfers.filter { transfer in
      transfer.phase != .offered && !long.contains { $0.flow == transfer.flow }
    }
    let waiting: [BacklogItem] = report.backlog.filter { item in
      item.state == .held
        || (item.state == .waiting
          && !long.contains { $0.direction == .outgoing && $0.peer.label == item.peer })
    }
    return long.map { Job($0, hold: hold(of: $0.peer.label)) }
      + transfers.map { Job($0, hold: hold(of: $0.peer.label)) }
      + waiting.map { Job($0, hold: hold(of: $0.peer)) }
  }
}

extension Job {
  fileprivate init(_ queue: QueueStatus, hold: QueueSelection?) {
    self.init(
      id: "\(queue.process) \(queue.direction) \(queue.peer.id)", title: queue.countText,
      detail: queue.detail,
      direction: queue.direction, fraction: queue.shownFraction, state: queue.state,
      selection: .device(queue.peer.id), hold: hold,
      warning: "The remaining files \(queue.route) will not be sent. What has arrived stays.")
  }

  fileprivate init(_ transfer: TransferStatus, hold: QueueSelection?) {
    self.init(
      id: transfer.id, title: transfer.name, detail: transfer.detail, direction: transfer.direction,
      fraction: transfer.shownFraction, state: transfer.state, selection: .names([transfer.id]), hold: hold)
  }

  fileprivate init(_ item: BacklogItem, hold: QueueSelection?) {
    // An empty folder has no ID.
    let word: String = item.id.isEmpty ? item.name : item.id
    self.init(
      id: "\(word) \(item.peer ?? "")",
      title: item.name.split(separator: "/").last.map(String.init) ?? item.name,
      detail: [item.peer.map { "To \($0)" }, item.reason.asSentence].compactMap { $0 }.joined(
        separator: " · "),
      state: item.state == .held ? .held : item.isPaused ? .paused : .going, selection: .names([word]),
      hold: item.state == .held ? nil : hold)
  }
}

extension Measured {
  fileprivate var state: Job.State { isPausedThere ? .stuck : phase == .paused ? .paused : .going }
  fileprivate var shownFraction: Double? { bytes > 0 || phase == .active ? fraction : nil }

  fileprivate var detail: String {
    let parts: [String?] =
      switch phase {
      case .active: [amount, rate, timeLeft.map { "\($0) left" }]
      case .paused: [amount, (reason ?? "paused").asSentence]
      case .waiting, .offered: [(reason ?? "waiting").asSentence]
      }
    return ([route.asSentence] + parts).compactMap { $0 }.joined(separator: " · ")
  }
}
