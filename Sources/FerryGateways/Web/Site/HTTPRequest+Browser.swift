import FerryHome
import NearbyPlatformHTTP

extension HTTPRequest {
  /// Whether the request's method is `GET` or `HEAD`.
  var isRead: Bool { method == "GET" || method == "HEAD" }

  /// The device to record for a browser that has no visit. Only its IP address identifies it.
  var browser: Device { Device(id: DeviceID(kind: .anonymous, text: clientHost), name: "browser") }
}
