import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// The HTTP client for one other LocalSend device. Discovery, sending and receiving all make their calls
/// through it. Every TLS handshake must show the same certificate, so a different device at that address gets
/// no request.
final class RemoteDevice: Sendable {
  /// The start of every path in LocalSend's API.
  static let prefix: String = "/api/localsend/"

  private let base: String
  private let client: HTTPClient
  /// The fingerprint that every handshake must show. Unless the initialiser was given one, the first
  /// handshake sets it.
  private let pinned: Locked<Fingerprint?>

  init(at address: Address, isEncrypted: Bool = true, pinning: Fingerprint?, as identity: LocalSendIdentity)
    throws
  {
    // The "%" before an IPv6 zone must be escaped in a URL.
    let authority: String = address.description.replacing("%", with: "%25")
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

  /// Returns the device's name, and the fingerprint from the TLS handshake, which is nil without TLS. If
  /// `own` is given, the call also registers this device with the other device.
  func identify(introducing own: DeviceInfo? = nil) async throws -> (alias: String, fingerprint: Fingerprint?)
  {
    (try await info(introducing: own).alias, pinned.withLock { $0 })
  }

  /// Fetches the device's description. If `own` is given, the call also registers this device with it.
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

  /// Sends an offer, and returns the reply. It has no time limit, because the device's user must first
  /// decide.
  func prepare(_ request: UploadRequest, pin: String?) async throws -> HTTPReply {
    var call = HTTPCall(url("prepare-upload", ["pin": pin]), body: Self.json(request))
    call.replyLimit = GatewayLimits.offerBytes
    return try await client.perform(call)
  }

  func upload(_ body: HTTPCall.Body, session: String, file: String, token: String) async throws -> HTTPReply {
    let url: String = url("upload", ["sessionId": session, "fileId": file, "token": token])
    return try await client.perform(HTTPCall(url, body: body, stall: GatewayLimits.uploadStall))
  }

  /// Cancels `session` on the device, or if `session` is nil, withdraws the offer that awaits consent there.
  /// The request is sent even if the calling task is cancelled.
  func cancel(session: String?) async throws {
    let call = HTTPCall(
      url("cancel", ["sessionId": session]), body: .bytes([], type: "application/json"),
      timeout: GatewayLimits.cancelTime)
    _ = try await Task { [client] in try await client.perform(call) }.value
  }

  private func url(_ route: String, _ query: KeyValuePairs<String, String?>) -> String {
    let pairs: [String] = query.compactMap { name, value in
      guard let value else { return nil }
      return "\(name)=\(percentEncoded(value.utf8))"
    }
    return base + route + (pairs.isEmpty ? "" : "?" + pairs.joined(separator: "&"))
  }

  private static func json(_ value: some Encodable) -> HTTPCall.Body {
    .bytes(encodeJSON(value), type: "application/json")
  }
}
