/// The JSON with which a LocalSend receiver accepts an offer, in reply to `prepare-upload`. `UploadEndpoints`
/// encodes it, and `LocalSendUpload` decodes it. The property names are the protocol's keys.
package struct UploadGrant: Codable, Sendable {
  var sessionId: String
  /// The upload token for each file ID. A file that the receiver does not want is left out.
  var files: [String: String]

  init(sessionId: String, files: [String: String]) {
    self.sessionId = sessionId
    self.files = files
  }

  package init(json: [UInt8]) throws { self = try decodeJSON(json) }
}
