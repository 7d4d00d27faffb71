import Glibc
import NearbyPlatform
import NearbyPlatformBus

/// One channel's use of the radio link to another adapter. When the last use on this machine has ended, the
/// link is disconnected.
///
/// BlueZ would keep the link for ever, and an adapter that is connected may stop advertising. All processes share
/// the link, so each marks its use with a read lock on the adapter's file in /sys, at an offset that is the other
/// adapter's address. A second lock marks the seconds that a disconnection takes. Users and closers both take
/// their own lock before they test the other, so no channel starts on a link that is about to go.
final class BluetoothLink: Sendable {
  private enum Mark: Int64 { case inUse, closing }

  /// The values of `F_OFD_GETLK` and `F_OFD_SETLK`, which glibc declares only under `_GNU_SOURCE`.
  private static let testLock: Int32 = 36
  private static let setLock: Int32 = 37

  private let adapter: BluetoothAdapter
  private let remote: BluetoothAddress
  private let mark: Locked<Descriptor?>

  /// Returns nil while the link is being disconnected.
  init?(from adapter: BluetoothAdapter, to remote: BluetoothAddress) {
    self.adapter = adapter
    self.remote = remote
    mark = Locked(Self.set(.inUse, adapter, remote))
    if Self.isSet(.closing, adapter, remote) { return nil }
  }

  deinit {
    mark.withLock { $0 = nil }
    Task { [adapter, remote] in
      // A description is usually followed by a stream, which saves a second if the link is still there.
      try await Task.sleep(for: BluetoothLimits.linkLinger)
      await Self.disconnectIfUnused(from: adapter, to: remote)
    }
  }

  /// Returns whether any process on this machine has a channel on the link.
  static func isInUse(from adapter: BluetoothAdapter, to remote: BluetoothAddress) -> Bool {
    isSet(.inUse, adapter, remote)
  }

  static func disconnectIfUnused(from adapter: BluetoothAdapter, to remote: BluetoothAddress) async {
    guard !isSet(.inUse, adapter, remote), !isSet(.closing, adapter, remote) else { return }
    let name: String = remote.bytes.map { hexadecimal([$0]).uppercased() }.joined(separator: "_")
    try? await Bus.run { bus in
      let device: BusObject = bus.object(
        "\(adapter.path)/dev_\(name)", of: BluetoothAdapter.service, as: "org.bluez.Device1")
      let properties: [String: BusValue] = try await device.properties()
      // Machines that the user has paired in Bluetooth itself may use the link for something else.
      guard properties["Connected"]?.bool == true, properties["Paired"]?.bool != true,
        let closing = set(.closing, adapter, remote)
      else { return }
      defer { withExtendedLifetime(closing) {} }
      if !isSet(.inUse, adapter, remote) { try await device.call("Disconnect") }
    }
  }

  /// Sets a mark, which lasts until the returned descriptor is released.
  private static func set(_ mark: Mark, _ adapter: BluetoothAdapter, _ remote: BluetoothAddress)
    -> Descriptor?
  {
    var request: flock = request(F_RDLCK, for: mark, remote)
    return perform(setLock, &request, on: adapter)
  }

  private static func isSet(_ mark: Mark, _ adapter: BluetoothAdapter, _ remote: BluetoothAddress) -> Bool {
    var request: flock = request(F_WRLCK, for: mark, remote)
    return perform(testLock, &request, on: adapter) != nil && request.l_type != Int16(F_UNLCK)
  }

  private static func request(_ type: Int32, for mark: Mark, _ remote: BluetoothAddress) -> flock {
    let offset: Int64 = remote.bytes.reduce(mark.rawValue) { $0 << 8 | Int64($1) }
    return flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: off_t(offset), l_len: 1, l_pid: 0)
  }

  private static func perform(_ command: Int32, _ request: inout flock, on adapter: BluetoothAdapter)
    -> Descriptor?
  {
    let file = Descriptor(owning: open("/sys/class/bluetooth/\(adapter.name)/uevent", O_RDONLY | O_CLOEXEC))
    return file.withNumber { fcntl($0, command, &request) } == 0 ? file : nil
  }
}
