import FerryHome
import NearbyResources

/// A connection that sends through another, and differs from it only in when or how it ends.
protocol WrappedConnection: DeviceConnection {
  var base: any DeviceConnection { get }
}

extension WrappedConnection {
  var device: Device { base.device }
  var address: String? { base.address }

  func openSteering() async throws -> SteeringChannel? { try await base.openSteering() }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    try await base.send(items, options: options, as: attempt, report: report)
  }

  func waitUntilOver() async { await base.waitUntilOver() }

  func close() { base.close() }
}
