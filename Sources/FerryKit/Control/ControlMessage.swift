import FerryHome

/// A message from one command to another command of the same home, which `ControlServer` answers. A
/// connection carries one request and any follow-up messages, and closes after the last reply. Case names and
/// labels are part of the JSON format.
enum ControlRequest: Sendable, Codable {
  /// Requests a `status` reply. With `listingAll`, the rest of the backlog follows in `backlog` replies.
  case status(listingAll: Bool)
  /// Subscribes to the command's events, which come as `event` replies until the connection is closed.
  case follow

  /// Makes the command reload the known devices, the visibility and the queued sends.
  case reload
  /// Makes a service read its configuration again and reply with `reloaded`. Other commands do not reply.
  case reloadSettings
  /// Requests the entries of a waiting offer, which come as `entries` replies followed by `done`.
  case entries(transfer: String)
  case steer(action: SteeringAction, selection: QueueSelection)
  /// Reports that a user is present for as long as the connection stays open.
  case attend
  case declinePairing(device: DeviceID)
  /// Subscribes to the waiting requests to pair. With `revealing`, the device is visible to everyone
  /// meanwhile.
  case watchPairing(revealing: Bool)
  /// Takes up a waiting request to pair. The server replies with `code`, the client sends `confirm`, and the
  /// server replies with `paired`.
  case attendPairing(request: String)
  /// Answers a `code` reply with whether the user saw the same code on the other device.
  case confirm(isSame: Bool)
  /// Claims the next stream that arrives. The client must answer each `bytes` reply with `written`.
  case takeStream
  case written
  /// Sends a request to pair to `device`. The messages that follow are the same as for `attendPairing`.
  case pair(device: Device)
  /// Subscribes a window to `overview` and `notice` replies, until the connection is closed.
  case overview
  /// Starts a send. The `done` reply comes at once, and the outcome is reported later as an event.
  case send(handover: Handover, device: Device)
  case page(request: PageRequest)
}

/// A message that `ControlServer` sends in answer to a `ControlRequest`. Case names and labels are part of
/// the JSON format.
enum ControlReply: Sendable, Codable {
  case status(report: StatusReport)
  /// Further backlog rows, which follow a `status` reply if all rows were requested.
  case backlog(page: [BacklogItem])
  case event(event: Event)
  case entries(page: [OfferedEntry])
  case pairingRequests(requests: [PairingRequest])
  case code(code: String)
  /// A piece of a stream. `count` raw bytes follow this message's line.
  case bytes(count: Int)
  case paired(device: Device)
  case reloaded(report: ReloadReport)
  case overview(overview: Overview)
  case notice(notice: Notice)
  case visitors(sightings: [Sighting])
  case steered(transfers: [SteeredTransfer])
  /// The request has succeeded. `names` holds its result, such as the page's URLs, and is often empty.
  case done(names: [String])
  case failure(error: FerryError)
}
