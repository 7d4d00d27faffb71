import Nearby
import NearbyPlatform

/// The `Discovery` of a `BluetoothMedium`. It hands the node's record to the medium, and runs a
/// `BluetoothBrowser` while the node browses. Its calls never fail, so that a machine without Bluetooth still
/// discovers on its networks.
final class BluetoothDiscovery: Discovery {
  private let record: Watched<ServiceRecord?>
  private let scanner: BluetoothScanner
  private let privacy: BluetoothPrivacy?
  private let browsing = Locked<Task<Void, Never>?>(nil)

  init(advertising record: Watched<ServiceRecord?>, scanner: BluetoothScanner, privacy: BluetoothPrivacy?) {
    self.record = record
    self.scanner = scanner
    self.privacy = privacy
  }

  deinit { stopBrowsing() }

  /// Broadcasts only the last record. There are two while a tag is being replaced, and the last is the newer.
  func advertise(_ records: [ServiceRecord]) { record.set(records.last) }

  func startBrowsing(type: String, report: @escaping @Sendable (BrowseEvent) -> Void) {
    let task = Task { [scanner, privacy] in
      await BluetoothAdapter.whileAvailable { adapter, _ in
        try await BluetoothBrowser(
          type: type, adapter: adapter, scanner: scanner, privacy: privacy, report: report
        ).run()
      }
    }
    browsing.withLock { exchange(&$0, with: task) }?.cancel()
  }

  func stopBrowsing() { browsing.withLock { $0.take() }?.cancel() }
}
