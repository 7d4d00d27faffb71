import FerryKit
import Nearby
import NearbyResources
import NearbyPlatform
import NearbyPlatformHTTP

/// One attempt to deliver a parcel: the offer, then each wanted file in turn.
struct LocalSendUpload: Sendable {
  let parcel: UploadList
  let device: RemoteDevice
  let own: DeviceInfo
  let pin: String?
  let record: DeliveryRecord
  let sessions: OutgoingSessions
  let transfer: TrackedTransfer
  let limit: RateLimit?

  private var peer: String { transfer.status.peer.name }
  private var cancelled: NearbyError { NearbyError(.cancelled, "\(peer) cancelled the transfer") }

  func run() async throws -> Receipt {
    if let session = record.abandonedSession.withLock({ $0 }) { await close(session) }
    let remaining: [UploadList.Item] = parcel.items.filter { !isDelivered($0) }
    guard !remaining.isEmpty else { return receipt(skipping: []) }
    guard let grant = try await offer(remaining) else {
      guard parcel.text != nil else { throw NearbyError(.declined, "\(peer) chose none of the files") }
      transfer.advance(to: remaining[0].version.size)
      return Receipt(bytes: remaining[0].version.size)
    }
    let outcome: [Omission]?
    do {
      outcome = try await sessions.during(grant.sessionId) { try await upload(remaining, with: grant) }
    } catch {
      await close(grant.sessionId)
      throw error
    }
    guard let failures = outcome else { throw cancelled }
    // A receiver stays busy until every accepted file has come or the session is cancelled.
    if remaining.contains(where: { grant.files[$0.id] != nil && !isDelivered($0) }) {
      await close(grant.sessionId)
    }
    if let first = failures.first, !parcel.items.contains(where: isDelivered) {
      throw NearbyError(.protocolViolation, "cannot send \"\(first.path)\": \(first.reason)")
    }
    return receipt(skipping: failures)
  }

  /// Nil if the receiver wants no upload.
  private func offer(_ items: [UploadList.Item]) async throws -> UploadGrant? {
    let request: UploadRequest = UploadRequest(
      info: own,
      files: try await onBlockingThreads { try items.map { try parcel.describe($0, record: record) } })
    var reply: HTTPReply
    do {
      // The PIN is shown only to a device that asks for one.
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
      return items.contains { grant.files[$0.id] != nil } ? grant : nil
    case 204: return nil
    case 401 where pin == nil:
      throw NearbyError(
        .declined, "\(peer) asks for a PIN. Give it with --pin, or --peer-pin for the outbox.")
    case 401: throw NearbyError(.declined, "\(peer) says that the PIN is wrong")
    case 403: throw NearbyError(.declined, "\(peer) declined")
    case 409:
      throw NearbyError(.interrupted, "\(peer) is busy. Close the last transfer's screen in LocalSend.")
    case 429: throw NearbyError(.declined, "\(peer) has had too many wrong PINs from this device")
    case 507: throw NearbyError(.noSpace, "\(peer) does not have enough free space")
    default: throw NearbyError(.protocolViolation, "\(peer) refused the offer (\(explanation(reply)))")
    }
  }

  /// Returns the files that did not arrive.
  private func upload(_ items: [UploadList.Item], with grant: UploadGrant) async throws -> [Omission] {
    var failures: [Omission] = []
    var sent: Int64 = deliveredBytes
    transfer.advance(to: sent)
    for item in items {
      guard let token = grant.files[item.id] else {
        failures.append(Omission(path: item.path, reason: "\(peer) did not choose it"))
        continue
      }
      var attempts: Int = 0
      var reply: HTTPReply
      repeat {
        attempts += 1
        let body: HTTPCall.Body = try await onBlockingThreads { [sent] in try self.body(of: item, after: sent)
        }
        reply = try await device.upload(body, session: grant.sessionId, file: item.id, token: token)
      } while reply.status == 422 && attempts < GatewayLimits.attempts
      switch reply.status {
      case 200:
        record.delivered.withLock { _ = $0.insert(item.version) }
        sent += item.version.size
        transfer.advance(to: sent)
      case 403, 409: throw cancelled
      case 408: throw NearbyError(.interrupted, "\(peer) stopped waiting for the upload")
      case 507: throw NearbyError(.noSpace, "\(peer) does not have enough free space")
      case 422:
        failures.append(Omission(path: item.path, reason: "it failed its SHA-256 check on \(peer) each time"))
      default:
        failures.append(Omission(path: item.path, reason: "\(peer) did not save it (\(explanation(reply)))"))
      }
    }
    return failures
  }

  private func body(of item: UploadList.Item, after earlier: Int64) throws -> HTTPCall.Body {
    let type: String = mediaType(ofName: item.name)
    guard let source = parcel.source, let index = item.index else {
      return .bytes(Array((parcel.text ?? "").utf8), type: type)
    }
    let reader: Locked<(file: SourceFile, sent: Int64)> = Locked((try SourceFile(index, of: source), earlier))
    return .stream(length: item.version.size, type: type) { buffer, thread in
      let wanted: Int = Int(min(Int64(Pace.step(buffer.count, under: limit)), item.version.size))
      if let hold = Pace.hold(before: wanted, of: transfer, under: limit) { try thread.wait(for: hold) }
      return try reader.withLock { reader in
        let count: Int = try reader.file.read(into: .init(rebasing: buffer[..<wanted]))
        reader.sent += Int64(count)
        transfer.advance(to: reader.sent)
        return count
      }
    }
  }

  private func close(_ session: String) async {
    let isTold: Bool = (try? await device.cancel(session: session)) != nil
    record.abandonedSession.withLock { $0 = isTold ? nil : session }
  }

  private func isDelivered(_ item: UploadList.Item) -> Bool {
    record.delivered.withLock { $0.contains(item.version) }
  }

  private var deliveredBytes: Int64 { parcel.items.filter(isDelivered).reduce(0) { $0 + $1.version.size } }

  private func receipt(skipping failures: [Omission]) -> Receipt {
    let renamed: [Rename] = parcel.items.filter { !$0.name.utf8.elementsEqual($0.version.path) }.map {
      Rename(path: $0.path, newName: LocalPath($0.name))
    }
    return Receipt(bytes: deliveredBytes, skipped: parcel.leftOut + failures, renamed: renamed)
  }

  private func explanation(_ reply: HTTPReply) -> String {
    let message: String? = (try? decodeJSON(reply.body) as [String: String])?["message"]
    return "HTTP \(reply.status)"
      + (message.map { ": " + printable($0.utf8.prefix(GatewayLimits.aliasBytes)) } ?? "")
  }
}
