import NearbyPlatformBus

/// NetworkManager's objects on one connection to the system bus, for `WiFiCard`, `WiFiLoan` and `Hotspot`.
struct NetworkManager: Sendable {
  static let service: String = "org.freedesktop.NetworkManager"
  /// The path that stands for no object.
  static let noObject: String = "/"

  let bus: Bus

  /// Runs `body` with a new connection, and turns the bus's errors into `WiFiProblem`.
  static func run<Result>(_ body: (NetworkManager) async throws -> Result) async throws -> Result {
    do {
      return try await Bus.run { try await body(NetworkManager(bus: $0)) }
    } catch let error as BusError {
      try Task.checkCancellation()
      throw WiFiProblem(error)
    }
  }

  var root: BusObject { bus.object("/org/freedesktop/NetworkManager", of: Self.service, as: Self.service) }

  /// Returns the object at `path` with one of NetworkManager's interfaces, such as `Device.Wireless`.
  func object(_ path: String, _ interface: String) -> BusObject {
    bus.object(path, of: Self.service, as: "\(Self.service).\(interface)")
  }
}
