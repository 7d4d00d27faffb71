import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Sends offers to one LocalSend device: for each, it asks for consent and then uploads the accepted files
/// one at a time. `LocalSendSender` creates one for each attempt. If any accepted file is not delivered, it
/// cancels the session, so that the receiver does not stay busy.
struct LocalSendUpload: Sendable {
  let device: RemoteDevice
  let fingerprint: Fingerprint
  /// The receiving device's name, for use in error messages.
  let peer: String
  /// The description of this device that goes into each offer.
  let own: DeviceInfo
  let pin: String?
  let limit: RateLimit?
  let earlier: EarlierAttempts
  let sessions: OutgoingSessions
  let report: LocalSendSender.Report

  private var cancelled: NearbyError { NearbyError(.cancelled, "\(peer) cancelled the transfer") }
  private var noSpace: NearbyError { NearbyError(.noSpace, "\(peer) does not have enough free space") }

  /// Sends `candidates` as one offer, and reports each item as it ends. A thrown error is the outcome of
  /// every item that was not reported.
  func run(_ candidates: [UploadItem]) async throws {
    if let session = earlier.abandonedSessions.withLock({ $0[fingerprint] }) { await close(session) }
    let items: [UploadItem] = try await prepare(candidates)
    guard !items.isEmpty else { return }
    // A text is shown as a message only if it is alone in the offer. Otherwise it is sent as a file.
    let message: String? = items.count == 1 ? items[0].list.text : nil
    guard let grant = try await offer(items.flatMap(\.descriptions), message: message) else {
      // A message travels inside the offer, so it needs no upload and has already been delivered.
      guard message != nil, var item = items.first else {
        throw NearbyError(.declined, "\(peer) chose none of the files")
      }
      item.markDelivered(item.list.files[0])
      item.showProgress()
      await report(item.index, item.conclude())
      return
    }
    // A receiver stays busy until every accepted file has arrived or the session is cancelled.
    let awaited = Locked<Set<String>>(Set(grant.files.keys))
    var failure: (any Error)?
    do {
      try await sessions.during(grant.sessionId, cancellation: cancelled) {
        for item in items {
          let outcome: Result<Receipt, any Error> = try await upload(item, with: grant, awaited: awaited)
          await report(item.index, outcome)
        }
      }
    } catch {
      failure = error
    }
    if awaited.withLock({ !$0.isEmpty }) { await close(grant.sessionId) }
    if let failure { throw failure }
  }

  /// Computes the checksums of the candidates' files, and returns the items that have files left to offer.
  /// Every other item is reported at once.
  private func prepare(_ candidates: [UploadItem]) async throws -> [UploadItem] {
    try await onBlockingThreads {
      var items: [UploadItem] = []
      for var item in candidates {
        try item.prepare()
        if item.offered.isEmpty { await report(item.index, item.conclude()) } else { items.append(item) }
      }
      return items
    }
  }

  /// Sends the offer and waits for consent. Returns the grant, or nil if the receiver wants no file uploaded.
  /// Throws if the receiver declines or refuses.
  private func offer(_ files: [UploadRequest.File], message: String?) async throws -> UploadGrant? {
    var files: [UploadRequest.File] = files
    files[0].preview = message
    let request = UploadRequest(info: own, files: files)
    var reply: HTTPReply
    do {
      // The first request has no PIN, so that only a device which asks for the PIN receives it.
      reply = try await device.prepare(request, pin: nil)
      if reply.status == 401, let pin { reply = try await device.prepare(request, pin: pin) }
    } catch is CancellationError {
      try? await device.cancel(session: nil)
      throw CancellationError()
    }
    switch reply.status {
    case 200:
      guard let grant = try? UploadGrant(json: reply.body) else {
        throw NearbyError(
          .protocolViolation, "\(peer) answered the offer with something other than LocalSend")
      }
      return files.contains { grant.files[$0.id] != nil } ? grant : nil
    case 204: return nil
    case 401 where pin == nil:
      throw NearbyError(
        .declined, "\(peer) asks for a PIN. Give it with --pin, or --peer-pin for the outbox.")
    case 401: throw NearbyError(.declined, "\(peer) says that the PIN is wrong")
    case 403:
      // An app also answers 403 when its user has seen a message and leaves its screen by going back.
      if message != nil, (try? await device.info())?.showsMessagesUnasked == true { return nil }
      throw NearbyError(.declined, "\(peer) declined")
    case 409:
      throw NearbyError(.interrupted, "\(peer) is busy. Close the last transfer's screen in LocalSend.")
    case 429: throw NearbyError(.declined, "\(peer) has had too many wrong PINs from this device")
    case 507: throw noSpace
    default: throw NearbyError(.protocolViolation, "\(peer) refused the offer (\(explanation(reply)))")
    }
  }

  /// Uploads the accepted files of one item, and returns the item's outcome. It throws only errors that end
  /// the whole session.
  private func upload(_ item: UploadItem, with grant: UploadGrant, awaited: Locked<Set<String>>) async throws
    -> Result<Receipt, any Error>
  {
    guard item.offered.contains(where: { grant.files[$0.record.id] != nil }) else {
      return .failure(NearbyError(.declined, "\(peer) did not choose it"))
    }
    var item: UploadItem = item
    item.showProgress()
    for (file, record) in item.offered {
      do {
        if let reason = try await upload(file, as: record.id, of: item, with: grant) {
          item.omissions.append(Omission(path: file.path, reason: reason))
          continue
        }
        awaited.withLock { _ = $0.remove(record.id) }
        item.markDelivered(file)
        item.showProgress()
      } catch let error as NearbyError where item.isOwn(error) {
        item.failure = item.failure ?? error
      }
    }
    return item.conclude()
  }

  /// Uploads one file, and repeats the upload if its checksum fails. Returns nil if the receiver saved the
  /// file, and otherwise the reason why it did not.
  private func upload(_ file: UploadList.File, as id: String, of item: UploadItem, with grant: UploadGrant)
    async throws
    -> String?
  {
    guard let token = grant.files[id] else { return "\(peer) did not choose it" }
    for _ in 0..<GatewayLimits.attempts {
      let body: HTTPCall.Body = try await onBlockingThreads { try item.body(of: file, limit: limit) }
      let reply: HTTPReply = try await device.upload(
        body, session: grant.sessionId, file: id, token: token)
      switch reply.status {
      case 200: return nil
      case 403, 409: throw cancelled
      case 408: throw NearbyError(.interrupted, "\(peer) stopped waiting for the upload")
      case 422: continue
      case 507: throw noSpace
      default: return "\(peer) did not save it (\(explanation(reply)))"
      }
    }
    return "it failed its SHA-256 check on \(peer) each time"
  }

  /// Cancels `session` on the receiver. If the request fails, the session is remembered for the next attempt
  /// to cancel.
  private func close(_ session: String) async {
    let isCancelled: Bool = (try? await device.cancel(session: session)) != nil
    earlier.abandonedSessions.withLock { $0[fingerprint] = isCancelled ? nil : session }
  }

  /// Describes an unexpected reply for the user: its status, and the start of its message if it has one.
  private func explanation(_ reply: HTTPReply) -> String {
    let message: String? = (try? decodeJSON(reply.body) as [String: String])?["message"]
    return "HTTP \(reply.status)"
      + (message.map { ": " + printable($0.utf8.prefix(GatewayLimits.aliasBytes)) } ?? "")
  }
}
