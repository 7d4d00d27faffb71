import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// The HTTP calls that can be made to another LocalSend device.
final class RemoteDevice: Sendable {
  static let prefix: String = "/api/localsend/"

  private let base: String
  private let client: HTTPClient
  /// The certificate that every handshake must show: the one given, or else the first one seen.
  private let pinned: Locked<Fingerprint?>

  init(at address: Address, isEncrypted: Bool = true, pinning: Fingerprint?, as identity: LocalSendIdentity)
    throws
  {
    let authority: String = address.description.split(separator: "%").joined(separator: "%25")
    base = "\(isEncrypted ? "https" : "http")://\(authority)\(Self.prefix)v2/"
    let pinned = Locked<Fingerprint?>(pinning)
    self.pinned = pinned
    client = try HTTPClient(
      .direct(credentials: identity.pem) { certificate in
        let shown = Fingerprint(certificate: certificate)
        return pinned.withLock { expected in
          expected = expected ?? shown
          return expected == shown
        }
      })
  }

  /// Asks who it is, introducing this device if `own` is given. The fingerprint is the handshake's, and
  /// nil without TLS.
  func identify(introducing own: DeviceInfo? = nil) async throws -> (alias: String, fingerprint: Fingerprint?)
  {
    (try await info(introducing: own).alias, pinned.withLock { $0 })
  }

  func info(introducing own: DeviceInfo? = nil) async throws -> DeviceInfo {
    let reply: HTTPReply = try await client.perform(
      HTTPCall(
        base + (own == nil ? "info" : "register"), body: own.map(Self.json) ?? .none,
        timeout: GatewayLimits.probeTime))
    guard reply.status == 200, let info = try? DeviceInfo(json: reply.body) else {
      throw NearbyError(.unreachable, "it does not answer as a LocalSend device does")
    }
    return info
  }

  /// Lasts until the other user decides.
  func prepare(_ request: UploadRequest, pin: String?) async throws -> HTTPReply {
    var call = HTTPCall(url("prepare-upload", ["pin": pin]), body: Self.json(request))
    call.replyLimit = GatewayLimits.offerBytes
    return try await client.perform(call)
  }

  func upload(_ body: HTTPCall.Body, session: String, file: String, token: String) async throws -> HTTPReply {
    let url: String = url("upload", ["sessionId": session, "fileId": file, "token": token])
    return try await client.perform(HTTPCall(url, body: body, stall: GatewayLimits.uploadStall))
  }

  /// Without a session, withdraws an offer that awaits a decision. It is sent even if the task is cancelled.
  func cancel(session: String?) async throws {
    let call = HTTPCall(
      url("cancel", ["sessionId": session]), body: .bytes([], type: "application/json"),
      timeout: GatewayLimits.cancelTime)
    _ = try await Task { [client] in try await client.perform(call) }.value
  }

  private func url(_ route: String, _ query: KeyValuePairs<String, String?>) -> String {
    let pairs: [String] = query.compactMap { name, value in value.map { "\(name)=\(percentEncoded($0.utf8))" }
    }
    return base + route + (pairs.isEmpty ? "" : "?" + pairs.joined(separator: "&"))
  }

  private static func json(_ value: some Encodable) -> HTTPCall.Body {
    .bytes(encodeJSON(value), type: "application/json")
  }
}
