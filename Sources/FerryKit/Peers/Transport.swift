import FerryHome
import NearbyResources

/// A protocol by which one kind of device is discovered and reached: Ferry's own, LocalSend or the page.
/// `PeerDirectory` holds one transport for each kind. Implementations must throw `NearbyError`s, so that
/// `FailureKind` can classify their failures.
package protocol Transport: Sendable {
  /// The kind of device that this transport reaches. `kind.abilities` lists the features that the transport
  /// supports.
  var kind: DeviceID.Kind { get }

  /// Does slow local set-up, such as generating a key. Callers run it first, so that it does not count
  /// against the timeout for reaching a device.
  func prepare() async throws

  /// Changes the name that this device presents, from the next connection on.
  func rename(to name: String) async

  /// Calls `found` for each device that appears, changes or leaves, until cancelled. For a device that
  /// leaves, `isNearby` is false.
  func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws

  /// Dials every `HOST[:PORT]` in `addresses` concurrently, without retrying, and returns the first
  /// connection. If `id` is given, a device that cannot prove that key is sent nothing.
  func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) async throws
    -> any DeviceConnection
}

/// An open connection to one device, which has proved its key if it has a key. A `Transport` creates it, and
/// `Courier` sends offers over it. Its owner must call `close`.
package protocol DeviceConnection: Sendable {
  /// The connected device, under the name that it gives itself.
  var device: Device { get }
  /// The address at which the device can be dialled, or nil if the device does not listen.
  var address: String? { get }

  /// Opens the channel on which the two devices exchange pauses and cancels. Returns nil if the transport has
  /// no such channel.
  func openSteering() async throws -> SteeringChannel?

  /// Makes one attempt to send `items`, and passes their results to `report`. A thrown error applies to every
  /// item that has no result yet. After a transient failure, a later attempt with the same resource ID
  /// continues the item.
  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws

  /// Returns when the device has disconnected or the task is cancelled. Only one task may wait.
  func waitUntilOver() async

  func close()
}

extension DeviceConnection {
  package func openSteering() -> SteeringChannel? { nil }
}

/// The outcome of sending one item: its receipt, or the error that ended it.
package typealias ItemResult = (id: ResourceID, result: Result<Receipt, any Error>)
