import FerryHome
import NearbyPlatform

/// Makes one desktop notification of all that a device sends in one go, however many offers that takes.
final class ArrivalNotices: Sendable {
  private struct Notice {
    let sender: Device
    let first: String
    var count: Int = 0
    var latest: ContinuousClock.Instant = .now
  }

  private let notifier: DesktopNotifier
  private let transfers: TransferRegistry
  private let pending: Watched<[DeviceID: Notice]> = Watched([:])

  init(notifier: DesktopNotifier, transfers: TransferRegistry) {
    self.notifier = notifier
    self.transfers = transfers
  }

  func add(_ name: String, from sender: Device, atOnce: Bool) {
    guard !atOnce else { return show(Notice(sender: sender, first: name, count: 1)) }
    pending.update { pending in
      pending[sender.id, default: Notice(sender: sender, first: name)].count += 1
      pending[sender.id]?.latest = .now
    }
  }

  /// Works until cancelled.
  @Sendable func run() async {
    while (try? await pending.wait { !$0.isEmpty }) != nil,
      (try? await Task.sleep(for: KitLimits.jobGap / 2)) != nil
    {
      let busy: Set<DeviceID> = Set(
        transfers.all.map(\.status).filter { $0.direction == .incoming && $0.phase == .active }.map(\.peer.id)
      )
      let due: [Notice] = pending.update { pending in
        pending.filter { !busy.contains($0.key) && .now - $0.value.latest >= KitLimits.jobGap }.keys
          .compactMap { pending.removeValue(forKey: $0) }
      }
      due.forEach(show)
    }
  }

  private func show(_ notice: Notice) {
    notifier.show(
      "Received from \(notice.sender.label)",
      notice.first + (notice.count > 1 ? " and \(notice.count - 1) more" : ""))
  }
}
