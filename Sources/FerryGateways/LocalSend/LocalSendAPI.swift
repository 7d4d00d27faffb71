import NearbyPlatform
import NearbyPlatformHTTP

/// Routes the HTTP requests that other LocalSend devices make to this device. `LocalSendServer` installs it
/// as its handler, and the server's threads call it concurrently. It refuses offers and uploads unless
/// `uploads` is set.
final class LocalSendAPI: HTTPHandler {
  let identity: LocalSendIdentity
  let discovery: MulticastDiscovery
  /// The handler of incoming transfers, or nil in a command that only sends or searches for devices.
  let uploads: UploadEndpoints?
  private let outgoing: OutgoingSessions

  init(
    identity: LocalSendIdentity, discovery: MulticastDiscovery, uploads: UploadEndpoints?,
    outgoing: OutgoingSessions
  ) {
    self.identity = identity
    self.discovery = discovery
    self.uploads = uploads
    self.outgoing = outgoing
  }

  func handle(_ request: HTTPRequest) throws -> HTTPAction {
    guard request.path.hasPrefix(RemoteDevice.prefix) else { throw Refusal.notFound }
    switch (request.method, request.path.dropFirst(RemoteDevice.prefix.count)) {
    case ("GET", "v2/info"), ("GET", "v1/info"):
      // Older apps also call their own address when they scan the network, and expect this status there.
      guard request.query("fingerprint") != identity.fingerprint.text else {
        throw Refusal(412, "That is this device's own fingerprint.")
      }
      return .respond(description)
    case ("POST", "v2/register"):
      return .receive(
        try JSONBody(of: request, limit: GatewayLimits.deviceBytes) { [self] json in
          discovery.verify(try DeviceInfo(json: json), at: request.clientHost, answering: false)
          return description
        })
    case ("POST", "v2/prepare-upload"):
      return try receiving().prepare(request)
    case ("POST", "v2/upload"):
      return try receiving().upload(request)
    case ("POST", "v2/cancel"):
      uploads?.cancel(session: request.query("sessionId"), from: request.clientHost)
      if let session = request.query("sessionId") { outgoing.cancel(session) }
      return .respond(HTTPResponse())
    case ("POST", "v2/prepare-download"), ("GET", "v2/download"):
      throw Refusal(403, "This device shares nothing by URL.")
    default:
      throw Refusal.notFound
    }
  }

  func response(for error: any Error) -> HTTPResponse { Refusal(error).response }

  /// The response that describes this device. It omits the port and the protocol, which the caller knows.
  private var description: HTTPResponse {
    var info: DeviceInfo = identity.info(port: 0)
    info.port = nil
    info.protocol = nil
    return HTTPResponse(json: info)
  }

  private func receiving() throws -> UploadEndpoints {
    guard let uploads else { throw Refusal(403, "This device is not receiving from LocalSend.") }
    return uploads
  }
}
