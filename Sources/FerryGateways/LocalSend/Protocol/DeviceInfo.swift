/// The JSON with which a LocalSend device describes itself in announcements, registrations and offers. The
/// property names are the protocol's keys. Any device can claim any values, and only a TLS handshake proves a
/// fingerprint.
package struct DeviceInfo: Codable, Sendable {
  /// The device's name.
  var alias: String
  var version: String?
  var deviceModel: String?
  var deviceType: String?
  var fingerprint: String?
  var port: UInt16?
  var `protocol`: String?
  /// Whether the device offers files through LocalSend's download API, which Ferry does not.
  var download: Bool?
  /// Whether this datagram is an announcement that asks for replies, and not itself a reply.
  var announce: Bool?
  /// The key that apps use for `announce` before protocol 2.1.
  var announcement: Bool?
  /// Whether the announced server has a temporary identity and only collects replies, so that it should not
  /// be listed. This key is Ferry's own addition to the protocol.
  var isPassing: Bool?

  var isEncrypted: Bool { `protocol` != "http" }

  /// Whether the device shows a text message without asking its user first, as the official apps do. Only
  /// mobile devices count, because other programs, such as localsendd, also report the type `desktop` and may
  /// ask first.
  var showsMessagesUnasked: Bool { deviceType == "mobile" }

  /// Whether the sender of this datagram expects a reply. A missing flag counts as true, because some apps
  /// announce without one.
  var wantsReply: Bool { announce ?? announcement ?? true }

  init(name: String, fingerprint: Fingerprint, port: UInt16) {
    alias = name
    version = "2.2"
    deviceModel = "Linux"
    deviceType = "headless"
    self.fingerprint = fingerprint.text
    self.port = port
    `protocol` = "https"
    download = false
  }

  package init(json: [UInt8]) throws {
    self = try decodeJSON(json)
    try validate()
  }

  func validate() throws {
    guard !alias.isEmpty, alias.utf8.count <= GatewayLimits.aliasBytes else {
      throw Refusal(400, "The alias must be 1 to \(GatewayLimits.aliasBytes) bytes.")
    }
  }

  /// Returns this description as a multicast datagram, with the flag set under both its old and its new key.
  func datagram(wantingReply: Bool) -> [UInt8] {
    var flagged: DeviceInfo = self
    flagged.announce = wantingReply
    flagged.announcement = wantingReply
    return encodeJSON(flagged)
  }
}
