public let owner: String = "the app"
