import FerryHome
import NearbyResources

/// A way to reach devices that speak another protocol. Failures are `NearbyError`s.
package protocol Transport: Sendable {
  var kind: DeviceID.Kind { get }

  /// Calls `found` with the whole list whenever it changes, until cancelled.
  func discover(_ found: @escaping @Sendable ([Sighting]) -> Void) async throws

  /// The device at `HOST[:PORT]`, with the ID that its handshake proved.
  func identify(_ address: String) async throws -> Sighting

  /// One attempt, which sends nothing unless the device proves `id`.
  ///
  /// A failure that can pass is followed by another attempt with the same resource ID.
  func deliver(
    _ resource: Resource, to id: DeviceID, at address: String, transfer: TrackedTransfer, limit: RateLimit?
  ) async throws -> Receipt
}
