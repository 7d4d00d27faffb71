import NearbyPlatform

/// A failure to reach the bus, or an error with which a service answered a call. Callers word it for the user.
package struct BusError: Error, Equatable, CustomStringConvertible {
  /// The D-Bus error name, such as `org.freedesktop.DBus.Error.AccessDenied`.
  package let name: String
  /// The cause in words. It is safe to print.
  package let description: String

  private static let standard: String = "org.freedesktop.DBus.Error."
  static let disconnected = BusError(standard: "Disconnected", "the system bus has gone")

  init(name: String, _ message: String) {
    self.name = name
    description = printable(message.isEmpty ? name : message)
  }

  init(standard name: String, _ message: String) { self.init(name: Self.standard + name, message) }

  /// Whether there is no bus, or the service that was called does not run.
  package var isAbsence: Bool {
    ["NoServer", "Disconnected", "ServiceUnknown", "NameHasNoOwner"].contains { name == Self.standard + $0 }
  }

  /// Whether the bus's policy or polkit forbids the call.
  package var isDenial: Bool {
    [".AccessDenied", ".PermissionDenied", ".NotAuthorized", ".InteractiveAuthorizationRequired"]
      .contains(where: name.hasSuffix)
  }
}
