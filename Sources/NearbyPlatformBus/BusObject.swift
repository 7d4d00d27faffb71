/// A proxy for one interface of an object in a service, from `Bus.object`. Its methods throw `BusError`, or
/// `CancellationError` if their task is cancelled.
package struct BusObject: Sendable {
  let bus: Bus
  let service: String
  package let path: String
  let interface: String

  /// Calls a method, and returns the values of its reply.
  @discardableResult
  package func call(_ member: String, _ arguments: BusValue...) async throws -> [BusValue] {
    try await bus.call(member, on: self, arguments)
  }

  /// Returns the current value of every property of the interface.
  package func properties() async throws -> [String: BusValue] {
    try await bus.object(path, of: service, as: "org.freedesktop.DBus.Properties")
      .call("GetAll", .string(interface)).first?.dictionary ?? [:]
  }
}
