import NearbyPlatform
import NearbyPlatformBus

/// Has BlueZ send advertisements from one adapter. BlueZ withdraws them by itself when the bus closes.
///
/// Linux sends a connectable advertisement from the adapter's own address. Any other gets a new random address
/// each time that it is registered.
struct BluetoothBroadcaster: Sendable {
  let adapter: BluetoothAdapter
  let bus: Bus

  /// Sends the advertisements that `select` picks from `source`, until the task is cancelled. If it picks none,
  /// the earlier ones stay. A bus can send one connectable series and one other at the same time.
  func send<Value>(
    following source: Watched<Value>, isConnectable: Bool,
    _ select: @escaping @Sendable (Value) -> [[UInt8]]
  ) async throws {
    let wanted: @Sendable (Value, Set<[UInt8]>) -> Set<[UInt8]>? = { value, current in
      let selected = Set(select(value))
      return selected.isEmpty || selected == current ? nil : selected
    }
    var current: Set<[UInt8]> = try await source.first { wanted($0, []) }
    while true {
      current = try await alongside { [current] in
        try await send(Array(current), isConnectable: isConnectable)
      } do: {
        try await source.first { wanted($0, current) }
      }
    }
  }

  /// Sends `advertisements` in turns, until the task is cancelled.
  func send(_ advertisements: [[UInt8]], isConnectable: Bool) async throws {
    guard !advertisements.isEmpty else { try await untilCancelled() }
    let turn: Duration? = advertisements.count > 1 ? BluetoothLimits.turnTime : nil
    while true {
      // In a fixed order, the same ones could fall into a scanner's rest every time.
      for bytes in advertisements.shuffled() {
        do {
          try await send(bytes, isConnectable: isConnectable, for: turn)
        } catch is BusError {
          // An adapter has room for few advertisements, and some refuse one while they scan or are connected.
          try await Task.sleep(for: BluetoothLimits.turnTime)
        }
        try Task.checkCancellation()
      }
    }
  }

  private func send(_ bytes: [UInt8], isConnectable: Bool, for time: Duration?) async throws {
    let manager: BusObject = bus.object(
      adapter.path, of: BluetoothAdapter.service, as: "org.bluez.LEAdvertisingManager1")
    let type: String = isConnectable ? "peripheral" : "broadcast"
    let path: String = "/nearby/\(type)"
    let properties = BusValue.properties([
      "Type": .string(type), "ServiceData": .properties([BluetoothAdvertisement.uuid: .bytes(bytes)]),
    ])
    bus.export(path) { ["GetAll": [properties], "Release": []][$0] }
    // The unstructured tasks keep a cancellation from leaving the advertisement registered.
    _ = try await Task { try await manager.call("RegisterAdvertisement", .path(path), .properties([:])) }
      .value
    _ = try? await within(time) { () -> Void in try await untilCancelled() }
    _ = try await Task { try await manager.call("UnregisterAdvertisement", .path(path)) }.value
  }
}
