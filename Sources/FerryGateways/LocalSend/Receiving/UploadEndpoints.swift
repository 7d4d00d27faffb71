import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// Answers the requests with which a LocalSend device sends to this device: `prepare-upload`, `upload` and
/// `cancel`. `LocalSendAPI` calls it on the connections' threads. A session accepts requests only from the
/// address that made its offer.
final class UploadEndpoints: Sendable {
  /// The LocalSend data that is kept with each batch.
  private struct Details {
    /// The index in the batch and the upload token, for each of the sender's file IDs.
    var files: [String: (index: Int, token: Secret)] = [:]
    /// The port of the sender's own server, which is called if this device's user cancels the transfer.
    let port: UInt16?
    let isEncrypted: Bool
    let fingerprint: Fingerprint?
  }

  private let store: Store
  private let sessions: UploadSessions<Details>
  private let lock: Locked<PINLock?>

  init(_ inbox: InboxService, store: Store, identity: LocalSendIdentity, pin: String?, idle: Duration) {
    self.store = store
    lock = Locked(pin.map(PINLock.init))
    let rules = Batch.Rules(
      resumes: false, gone: 403, idle: idle, retry: min(idle, GatewayLimits.localSendRetry))
    sessions = UploadSessions(inbox, rules: rules) { known in
      guard let sender = known.details, let port = sender.port, port != 0 else { return }
      try? await RemoteDevice(
        at: Address(host: known.host, port: port), isEncrypted: sender.isEncrypted,
        pinning: sender.fingerprint,
        as: identity
      ).cancel(session: known.batch.id.text)
    }
  }

  func prepare(_ request: HTTPRequest) throws -> HTTPAction {
    try lock.withLock { try $0?.check(request.query("pin"), from: request.clientHost, at: .now) }
    return try sessions.receiveOffer(request) { json in
      try self.offer(UploadRequest(json: json), from: request)
    } reply: { batch, offer in
      guard offer.text == nil else { return HTTPResponse(status: 204) }
      return HTTPResponse(
        json: UploadGrant(sessionId: batch.id.text, files: offer.details.files.mapValues(\.token.text)))
    }
  }

  func upload(_ request: HTTPRequest) throws -> HTTPAction {
    guard let session = request.query("sessionId"), let id = request.query("fileId"),
      let token = request.query("token")
    else { throw Refusal(400, "sessionId, fileId and token are required.") }
    guard let known = sessions.entry(session), known.host == request.clientHost,
      let file = known.details?.files[id], file.token.matches(token)
    else { throw Refusal(403, "The session, file or token is not valid.") }
    return .receive(try known.batch.upload(file.index, from: 0, request: request, reply: HTTPResponse()))
  }

  /// Ends `session` at its sender's request. If `session` is nil, withdraws the offers from `host` that await
  /// consent.
  func cancel(session: String?, from host: String) {
    guard let session else {
      sessions.withdrawOffers(from: host)
      return
    }
    if let known = sessions.entry(session), known.host == host { known.batch.end(.cancelledBySender) }
  }

  func close() async { await sessions.close() }

  private func offer(_ upload: UploadRequest, from request: HTTPRequest) throws
    -> UploadSessions<Details>.Offer
  {
    // The fingerprint comes from the TLS handshake, because anyone can copy the one in the JSON.
    let fingerprint: Fingerprint? = request.clientCertificate.map(Fingerprint.init(certificate:))
    let sender: Device = store.device(
      fingerprint?.id ?? DeviceID(kind: .anonymous, text: request.clientHost), calling: upload.info.alias)
    var details = Details(
      port: upload.info.port, isEncrypted: upload.info.isEncrypted, fingerprint: fingerprint)
    switch try upload.content() {
    case .text(let text):
      return UploadSessions.Offer(sender: sender, text: text, details: details)
    case .files(let files):
      for (index, file) in files.enumerated() { details.files[file.id] = (index, Secret()) }
      return UploadSessions.Offer(sender: sender, files: files.map(\.file), details: details)
    }
  }
}
