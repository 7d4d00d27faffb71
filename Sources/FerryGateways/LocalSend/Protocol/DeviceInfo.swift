/// How a LocalSend device describes itself, in announcements, registrations and offers.
/// Every field is a claim; only a TLS handshake proves a fingerprint.
package struct DeviceInfo: Codable, Sendable {
  var alias: String
  var version: String?
  var deviceModel: String?
  var deviceType: String?
  var fingerprint: String?
  var port: UInt16?
  var `protocol`: String?
  var download: Bool?
  var announce: Bool?
  /// What apps before protocol 2.1 call `announce`.
  var announcement: Bool?
  /// Ferry's own addition: the announced server only collects answers, and will soon be gone.
  var isPassing: Bool?

  var isEncrypted: Bool { `protocol` != "http" }

  /// The apps show a message as soon as it comes. Other programs may ask first, and some of those, such as
  /// localsendd, call themselves `desktop`.
  var showsMessagesUnasked: Bool { deviceType == "mobile" }

  /// Only an explicit false marks a reply: some apps announce with no flag at all.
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

  func datagram(wantingReply: Bool) -> [UInt8] {
    var flagged: DeviceInfo = self
    flagged.announce = wantingReply
    flagged.announcement = wantingReply
    return encodeJSON(flagged)
  }
}
