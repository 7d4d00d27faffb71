import FerryHome
import NearbyResources

/// A protocol by which devices of one kind are found and reached. Failures are `NearbyError`s.
package protocol Transport: Sendable {
  /// The devices that it reaches. `kind.abilities` states what it can do for them.
  var kind: DeviceID.Kind { get }

  /// Slow work of this device's own, such as making a key. It comes first, so that it uses none of the time
  /// that is allowed for another device.
  func prepare() async throws

  /// Gives this device another name, from the next connection on.
  func rename(to name: String) async

  /// Tells of each device that appears, changes or goes (`isNearby` is then false), until cancelled.
  func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws

  /// One attempt, at every `HOST[:PORT]` at once. With `id`, a device that cannot prove it learns nothing.
  func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) async throws
    -> any DeviceConnection
}

/// An open way to one device, which has proved its key.
package protocol DeviceConnection: Sendable {
  /// Under the name that it gives itself.
  var device: Device { get }
  /// Where it can be dialled, if it listens.
  var address: String? { get }

  /// Where the two devices tell each other of pauses and cancels. Only a transport that `steers` has one.
  func openSteering() async throws -> SteeringChannel?

  /// One attempt at `items`. `report` hears how each ended, and an error stands for all the others.
  /// After a failure that can pass, another attempt with the same resource ID continues the item.
  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws

  /// Returns when the device has gone, or the task is cancelled. Only one task may wait.
  func waitUntilOver() async

  func close()
}

extension DeviceConnection {

  package func openSteering() -> SteeringChannel? { nil }
}

/// How it ended for one item.
package typealias ItemResult = (id: ResourceID, result: Result<Receipt, any Error>)
