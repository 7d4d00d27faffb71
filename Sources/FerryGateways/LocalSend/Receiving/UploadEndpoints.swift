import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// Answers `prepare-upload`, `upload` and `cancel`.
final class UploadEndpoints: Sendable {
  private struct Details {
    /// The place in the batch, and the token, for each of the sender's file IDs.
    var files: [String: (index: Int, token: Secret)] = [:]
    /// Where the sender's own server is, for telling it of a cancellation.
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
    sessions = UploadSessions(inbox, rules: rules) { entry in
      guard let sender = entry.details, let port = sender.port, port != 0 else { return }
      try? await RemoteDevice(
        at: Address(host: entry.host, port: port), isEncrypted: sender.isEncrypted,
        pinning: sender.fingerprint,
        as: identity
      ).cancel(session: entry.batch.id.text)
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
    guard let entry = sessions.entry(session), entry.host == request.clientHost,
      let file = entry.details?.files[id], file.token.matches(token)
    else { throw Refusal(403, "The session, file or token is not valid.") }
    return .receive(try entry.batch.upload(file.index, from: 0, request: request, reply: HTTPResponse()))
  }

  func cancel(session: String?, from host: String) {
    guard let session else { return sessions.withdrawOffers(from: host) }
    if let entry = sessions.entry(session), entry.host == host { entry.batch.end(.cancelledBySender) }
  }

  func close() async { await sessions.close() }

  private func offer(_ upload: UploadRequest, from request: HTTPRequest) throws
    -> UploadSessions<Details>.Offer
  {
    // The fingerprint in the JSON is never used: anyone can copy it.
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
